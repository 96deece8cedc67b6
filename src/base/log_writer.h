/* The queue and thread behind log.h. */
#pragma once

#include "base/slice.h"

/* The queue keeps some room for important lines, so that access lines cannot crowd them out. */
void log_writer_add(struct slice line, bool important);
