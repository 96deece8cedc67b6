/* A finished tally with its suggestions, for people or for programs. Both are printable ASCII. */
#pragma once

#include "base/buffer.h"
#include "report/tally.h"

void print_report_text(const struct tally *tally, struct buffer *out);
void print_report_json(const struct tally *tally, struct buffer *out);
