/* The Date line that a response must have. */
#pragma once

#include "http/headers.h"

bool date_is_missing(const struct headers *headers);

/* Good until this thread's next call. */
const char *date_now(void);
