/* The daemon's half of `idemproxy keys`. A command's options come as query parameters of the same
 * names, and the response's body is what the operator reads. */
#pragma once

#include "admin/call.h"

/* One page. The response's Cursor header asks for the next, and Scanned counts the records read. */
void keys_list(struct admin_call *call);

void keys_show(struct admin_call *call);
void keys_release(struct admin_call *call);
void keys_resolve(struct admin_call *call);
void keys_erase(struct admin_call *call);
