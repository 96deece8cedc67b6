/* `keys list`: one page a call. During a move, the previous store follows the current one. */
#include "admin/keys.h"

#include "admin/arguments.h"
#include "admin/keys_errors.h"
#include "admin/keys_filter.h"
#include "base/text.h"

#include <stdio.h>

/* The first letter of a listing's cursor. The store's own follows. */
#define IN_CURRENT "c"
#define IN_PREVIOUS "p"

/* A row that is shown only if its twin, which usually stands for it, is gone. */
struct twin_row {
    struct twin_row *next;
    struct twin twin;
    struct token attempt;
    struct slice text;
};

/* Lives in the call's arena. */
struct listing {
    struct store_cursor cursor;
    struct keys_filter filter;
    struct twin_row *twin_rows;
};

static struct listing *listing_of(const struct admin_call *call)
{
    return CONTAINER_OF(call->op.cursor, struct listing, cursor);
}

static void add_header(struct admin_call *call, struct slice name, struct slice value)
{
    headers_add(&call->response_headers, &call->arena, name, arena_copy(&call->arena, value));
}

static void write_row(struct admin_call *call, const struct view *view, struct buffer *out)
{
    if (arguments_has(call, "json"))
        view_write_fields(out, view, true);
    else
        view_write_row(out, view);
}

static void add_row(struct admin_call *call, const struct view *view)
{
    const struct record *record = &view->record;
    bool is_in_previous = call->session != call->daemon->session;
    if (!record->twin.is_current || record->twin.is_in_other_store != is_in_previous) {
        write_row(call, view, &call->response_body);
    } else if (!record_is_done(record) || record->in_doubt) {
        struct listing *listing = listing_of(call);
        struct buffer text = {};
        write_row(call, view, &text);
        struct twin_row *row = arena_alloc(&call->arena, sizeof *row);
        *row = (struct twin_row){listing->twin_rows, record->twin, record->attempt,
                                 arena_take(&call->arena, &text)};
        listing->twin_rows = row;
    }
}

static void add_cursor(struct admin_call *call, const char *next)
{
    char text[STORE_CURSOR_SIZE + 1] = "";
    bool is_in_current = call->session == call->daemon->session;
    if (*next)
        snprintf(text, sizeof text, "%s%s", is_in_current ? IN_CURRENT : IN_PREVIOUS, next);
    bool turns_to_previous = !*next && is_in_current && call->daemon->previous_session;
    add_header(call, SLICE("Cursor"), slice_of(turns_to_previous ? IN_PREVIOUS : text));
}

static void write_page(struct admin_call *call, const struct store_reply *reply)
{
    if (!arguments_has(call, "json") && !arguments_has(call, "cursor"))
        view_write_heading(&call->response_body);
    for (size_t i = 0; i < reply->page_size; i++) {
        struct view view;
        /* An empty value is a health check's, and about to expire. */
        if (!reply->page[i].value.size || !decide_is_key(&reply->page[i].id, reply->page[i].value))
            continue;
        view_init(&view, &reply->page[i], &call->daemon->config->secrets, false);
        if (keys_filter_matches(&listing_of(call)->filter, &view, &call->arena))
            add_row(call, &view);
    }
    char number[TEXT_NUMBER_SIZE];
    add_header(call, SLICE("Scanned"), text_number(reply->page_size, number));
    add_cursor(call, reply->next.text);
}

static void check_twin_rows(struct admin_call *call);

static void on_twin(struct admin_call *call, const struct store_reply *reply)
{
    struct listing *listing = listing_of(call);
    const struct twin_row *row = listing->twin_rows;
    struct record twin;
    if (reply->result != STORE_FOUND ||
        !record_decode_summary(&twin, &row->twin.id, reply->current.value) ||
        !token_equal(&twin.attempt, &row->attempt))
        buffer_add(&call->response_body, row->text);
    listing->twin_rows = row->next;
    check_twin_rows(call);
}

static void check_twin_rows(struct admin_call *call)
{
    const struct twin_row *row = listing_of(call)->twin_rows;
    if (!row) {
        admin_call_finish(call,
                          arguments_has(call, "json") ? "application/x-ndjson" : "text/plain");
        return;
    }
    call->session = call->daemon->session;
    call->op = (struct store_op){.verb = STORE_GET, .id = row->twin.id, .cursor = call->op.cursor};
    admin_call_store(call, on_twin);
}

static void on_page(struct admin_call *call, const struct store_reply *reply)
{
    if (reply->result == STORE_APPLIED)
        write_page(call, reply);
    keys_filter_free(&listing_of(call)->filter);
    if (reply->result == STORE_APPLIED)
        check_twin_rows(call);
    else
        keys_say_store_failed(call, reply->failure);
}

void keys_list(struct admin_call *call)
{
    struct listing *listing = arena_zeroed(&call->arena, sizeof *listing);
    struct error error;
    if (!keys_filter_init(&listing->filter, call, &error)) {
        admin_call_say(call, 400, "%s", error.text);
        return;
    }
    struct slice cursor = admin_call_option(call, "cursor");
    if (cursor.size)
        snprintf(listing->cursor.text, sizeof listing->cursor.text, "%s", cursor.data + 1);
    if (slice_starts_with(cursor, SLICE(IN_PREVIOUS)) && call->daemon->previous_session)
        call->session = call->daemon->previous_session;
    call->op = (struct store_op){.verb = STORE_SCAN, .cursor = &listing->cursor};
    admin_call_store(call, on_page);
}
