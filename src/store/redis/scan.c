#include "store/redis/scan.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

/* A cursor reads "slot.map.run.inner". The checksums of the map and of the server's run show
 * whether the keys are still where, and in the order, they were when the scan began. */
struct position {
    int64_t slot, map, run_hash;
    struct slice inner; /* the server's own cursor */
};

static struct position read_position(const struct store_op *op)
{
    struct position position = {.inner = SLICE("0")};
    if (op->cursor && op->cursor->text[0]) {
        position.inner = slice_of(op->cursor->text);
        slice_to_number(slice_cut(&position.inner, '.'), &position.slot);
        slice_to_number(slice_cut(&position.inner, '.'), &position.map);
        slice_to_number(slice_cut(&position.inner, '.'), &position.run_hash);
    }
    return position;
}

int64_t redis_scan_slot(const struct store_op *op)
{
    return read_position(op).slot;
}

static void add_pattern(struct redis_connection *connection, struct slice prefix)
{
    struct buffer pattern = {};
    for (size_t i = 0; i < prefix.size; i++) {
        buffer_add_byte(&pattern, '\\');
        buffer_add_byte(&pattern, prefix.data[i]);
    }
    for (size_t i = 0; i < STORE_ID_SIZE; i++)
        buffer_add(&pattern, SLICE("??"));
    redis_connection_add(connection, buffer_slice(&pattern));
    buffer_free(&pattern);
}

void redis_scan_send(struct redis_node *node, struct redis_call *call)
{
    struct redis_connection *connection = &node->connection;
    redis_script_begin(connection, &call->pending, &node->scripts, REDIS_SCRIPT_SCAN, 0, 3);
    redis_connection_add(connection, read_position(call->op).inner);
    add_pattern(connection, node->session->store->prefix);
    redis_connection_add_number(connection, STORE_SCAN_VALUE_SIZE - 1);
}

/* Returns false if the scan has lost its place. */
static bool advance(const struct redis_node *node, struct position from, struct slice inner,
                    struct store_cursor *next)
{
    const struct redis_map *map = &node->session->map;
    uint32_t checksum = redis_map_checksum(map);
    bool node_began = !slice_equal(from.inner, SLICE("0"));
    if (((node_began || from.slot) && from.map != checksum) ||
        (node_began && from.run_hash != node->info.run_hash) ||
        redis_map_owner(map, from.slot) != node)
        return false;

    bool node_ended = slice_equal(inner, SLICE("0"));
    int64_t slot = node_ended ? redis_map_next_primary(map, from.slot) : from.slot;
    if (slot < REDIS_SLOTS)
        snprintf(next->text, sizeof next->text, "%" PRId64 ".%" PRIu32 ".%" PRIu32 ".%.*s", slot,
                 checksum, node->info.run_hash, SLICE_ARGS(inner));
    return true;
}

static size_t read_entries(const redisReply *reply, struct slice prefix, struct store_entry *page)
{
    size_t count = 0;
    for (size_t i = 1; i + 2 < reply->elements; i += 3) {
        struct slice key = redis_text(redis_item(reply, i));
        struct store_entry *entry = &page[count];
        entry->value = redis_text(redis_item(reply, i + 1));
        entry->remaining_ms = redis_lifetime(redis_item(reply, i + 2));
        if (entry->remaining_ms >= 0 && slice_starts_with(key, prefix) &&
            text_unhex(slice_after(key, prefix.size), entry->id.bytes, STORE_ID_SIZE))
            count++;
    }
    return count;
}

void redis_scan_on_page(struct redis_node *node, struct redis_call *call, const redisReply *reply)
{
    struct store_reply result = {.result = STORE_APPLIED};
    struct slice inner = redis_text(redis_item(reply, 0));
    if (!inner.size) {
        redis_call_fail(call, redis_node_set_error(node, redis_error_text(reply)));
    } else if (!advance(node, read_position(call->op), inner, &result.next)) {
        redis_call_fail(call, "Redis restarted, failed over or moved slots during the scan");
    } else {
        struct store_entry *page = memory_alloc(reply->elements / 3 * sizeof *page);
        result.page = page;
        result.page_size = read_entries(reply, node->session->store->prefix, page);
        redis_call_complete(call, &result);
        free(page);
    }
}
