/* Streams the lines of a log into a tally, with progress if standard error is a terminal. */
#pragma once

#include "base/error.h"
#include "report/tally.h"

/* The file may be gzipped. The path "-" is standard input. */
bool log_file_read(const char *path, struct tally *tally, struct error *error);
