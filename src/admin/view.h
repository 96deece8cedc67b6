/* Records as operators see them. Whatever clients or upstreams wrote is escaped. */
#pragma once

#include "engine/record.h"

struct view {
    struct store_entry entry;
    struct record record; /* borrows from the entry's value */
    bool whole;           /* not cut by a scan: the answer's header lines and size are shown */
    bool readable;
};

void view_init(struct view *view, const struct store_entry *entry, bool whole);

/* "running", "done", "unknown" or "unreadable". */
const char *view_state(const struct view *view);
bool view_is_state(struct slice name);

/* The line above view_write_row()'s. */
void view_write_heading(struct buffer *out);
void view_write_row(struct buffer *out, const struct view *view);

/* Every field: one JSON object on one line, or a line for each. */
void view_write_fields(struct buffer *out, const struct view *view, bool json);
