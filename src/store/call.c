#include "store/call.h"

#include <sys/param.h>

enum {
    SMALL_INPUT_SIZE = 1024,
    SMALL_REPLY_SIZE = 384 /* with these, a small call needs no second allocation */
};

static struct slice keep(struct call *call, struct slice bytes)
{
    if (bytes.size > call->room)
        budget_set(&call->hold, call->hold.size + bytes.size);
    else
        call->room -= bytes.size;
    return arena_copy(&call->arena, bytes);
}

struct call *call_new(struct store_op *op)
{
    struct slice expected = store_op_expected(op), value = store_op_value(op);
    size_t room = MIN(expected.size + value.size, SMALL_INPUT_SIZE) + SMALL_REPLY_SIZE;

    struct call *call = memory_alloc(sizeof *call + room);
    *call = (struct call){.op = *op, .reply.result = STORE_FAILED, .room = room, .original = op};
    call->op.expected = expected;
    call->op.value = value;
    arena_init(&call->arena, call + 1, room);
    budget_set(&call->hold, sizeof *call + room);
    return call;
}

void call_copy_input(struct call *call)
{
    if (call->owns_input)
        return;
    call->owns_input = true;
    call->op.expected = keep(call, call->op.expected);
    call->op.value = keep(call, call->op.value);
    if (call->op.verb == STORE_SCAN) {
        struct store_cursor *cursor = arena_alloc(&call->arena, sizeof *cursor);
        *cursor = *call->op.cursor;
        call->op.cursor = cursor;
    }
}

void call_free(struct call *call)
{
    budget_set(&call->hold, 0);
    buffer_free(&call->page);
    arena_free(&call->arena);
    free(call);
}

void call_clear_reply(struct call *call)
{
    call->page.size = 0;
    call->reply = (struct store_reply){.result = STORE_FAILED};
}

bool call_read_cursor(struct call *call, int64_t *number)
{
    struct slice cursor = slice_of(call->op.cursor->text);
    if (!cursor.size || slice_to_number(cursor, number))
        return true;
    call_fail(call, false, "the scan's cursor is not this store's");
    return false;
}

void call_set_current(struct call *call, struct slice value, int64_t remaining_ms)
{
    call->reply.result = STORE_FOUND;
    call->reply.current = (struct store_entry){call->op.id, keep(call, value), remaining_ms};
}

void call_add_to_page(struct call *call, struct store_entry entry)
{
    entry.value = keep(call, slice_first(entry.value, STORE_SCAN_VALUE_SIZE));
    buffer_add(&call->page, (struct slice){(const char *)&entry, sizeof entry});
    call->reply.page = (const void *)call->page.data;
    call->reply.page_size++;
}

void call_fail(struct call *call, bool may_have_landed, const char *failure)
{
    bool unknown = may_have_landed && store_op_writes(&call->op);
    call->page.size = 0;
    call->reply = (struct store_reply){.result = unknown ? STORE_UNKNOWN : STORE_FAILED,
                                       .failure = arena_copy(&call->arena, slice_of(failure)).data};
}
