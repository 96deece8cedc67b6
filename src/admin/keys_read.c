/* `keys list` and `keys show`. */
#include "admin/keys.h"

#include "admin/arguments.h"
#include "admin/keys_errors.h"
#include "admin/keys_filter.h"
#include "base/text.h"

#include <stdio.h>

static void finish_listing(struct admin_call *call)
{
    admin_call_finish(call, arguments_has(call, "json") ? "application/x-ndjson" : "text/plain");
}

static void add_header(struct admin_call *call, struct slice name, struct slice value)
{
    headers_add(&call->response_headers, &call->arena, name, arena_copy(&call->arena, value));
}

static void write_page(struct admin_call *call, const struct store_reply *reply,
                       const struct keys_filter *filter)
{
    bool json = arguments_has(call, "json");
    if (!json && !call->op.cursor->text[0])
        view_write_heading(&call->response_body);
    for (size_t i = 0; i < reply->page_size; i++) {
        struct view view;
        /* An empty value is a health check's, and about to expire. */
        if (!reply->page[i].value.size || !decide_is_key(&reply->page[i].id, reply->page[i].value))
            continue;
        view_init(&view, &reply->page[i], &call->daemon->config->secrets, false);
        if (!keys_filter_matches(filter, &view, &call->arena))
            continue;
        if (json)
            view_write_fields(&call->response_body, &view, true);
        else
            view_write_row(&call->response_body, &view);
    }
    char number[TEXT_NUMBER_SIZE];
    add_header(call, SLICE("Scanned"), text_number(reply->page_size, number));
    add_header(call, SLICE("Cursor"), slice_of(reply->next.text));
}

/* Lives in the call's arena. */
struct listing {
    struct store_cursor cursor;
    struct keys_filter filter;
};

static void on_page(struct admin_call *call, const struct store_reply *reply)
{
    struct keys_filter *filter = &CONTAINER_OF(call->op.cursor, struct listing, cursor)->filter;
    if (reply->result == STORE_APPLIED)
        write_page(call, reply, filter);
    keys_filter_free(filter);
    if (reply->result == STORE_APPLIED)
        finish_listing(call);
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
    struct store_cursor *cursor = &listing->cursor;
    struct slice cursor_text = admin_call_option(call, "cursor");
    snprintf(cursor->text, sizeof cursor->text, "%.*s", SLICE_ARGS(cursor_text));
    call->op = (struct store_op){.verb = STORE_SCAN, .cursor = cursor};
    admin_call_store(call, on_page);
}

static void on_record(struct admin_call *call, const struct store_reply *reply)
{
    if (reply->result == STORE_FOUND && decide_is_key(&call->op.id, reply->current.value)) {
        struct store_entry entry = reply->current;
        entry.id = call->op.id;
        struct view view;
        view_init(&view, &entry, &call->daemon->config->secrets, true);
        view_write_fields(&call->response_body, &view, arguments_has(call, "json"));
        finish_listing(call);
    } else if (!reply->failure) {
        keys_say_absent(call, &call->op.id);
    } else {
        keys_say_store_failed(call, reply->failure);
    }
}

void keys_show(struct admin_call *call)
{
    struct error error;
    call->op = (struct store_op){.verb = STORE_GET};
    if (arguments_id(call, &call->op.id, &error))
        admin_call_store(call, on_record);
    else
        admin_call_say(call, 400, "%s", error.text);
}
