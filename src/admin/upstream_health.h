#pragma once

#include "admin/call.h"

/* Reports the latest health checks, with 200 if each checked upstream has an address that passes.
 */
void upstream_health_serve(struct admin_call *call);
