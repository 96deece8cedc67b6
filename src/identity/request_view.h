/* A request as selectors see it. The query and the body are read on first use, and once. */
#pragma once

#include "identity/form.h"
#include "identity/json.h"
#include "identity/selector.h"

enum body_format {
    BODY_OTHER,
    BODY_JSON,
    BODY_URLENCODED,
    BODY_MULTIPART
};

/* One attempt to read the query or the body. */
struct parse_state {
    bool tried;
    const char *failure; /* in the arena; null if it went well */
};

/* Borrows the rules and the input. Whatever it returns lasts until request_view_close(). */
struct request_view {
    const struct identity_rules *rules;
    const struct identity_input *input;
    struct arena *arena;
    const struct sha256 *bulk_key; /* for hashes; to be set before the body is read, if at all */

    struct slice body; /* decoded, if `is_decoded` */
    struct buffer decoded;
    bool is_decoded;
    struct slice content_type, media_type;
    enum body_format format;
    const char *opaque; /* why the head forbids reading the body; null if it does not */

    struct parse_state query_state, form_state, json_state;
    struct form query, form;
    struct json_probes probes;
    struct slice json; /* canonical, less the ignored values */
    bool json_dropped; /* some value was ignored */
};

void request_view_open(struct request_view *view, const struct identity_rules *rules,
                       const struct identity_input *input, struct arena *arena);
void request_view_close(struct request_view *view);

/* From here on, a gzip or deflate body is what it decodes to. Call it before any reading. */
void request_view_decode_body(struct request_view *view);

/* From here on, the body counts by its bytes. Call it before any reading. */
void request_view_leave_body_unread(struct request_view *view);

bool request_view_read_query(struct request_view *view);
bool request_view_read_form(struct request_view *view);
bool request_view_read_json(struct request_view *view);

static inline bool request_view_has_form(const struct request_view *view)
{
    return view->format == BODY_URLENCODED || view->format == BODY_MULTIPART;
}

/* After a request_view_read_json() that went well. */
const struct json_probe *request_view_probe(const struct request_view *view,
                                            const struct selector *selector);
