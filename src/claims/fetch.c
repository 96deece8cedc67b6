#include "claims/fetch.h"

#include "base/timer.h"

#include <openssl/crypto.h>

struct fetch {
    struct list link; /* for as long as readers may join */
    struct sha256 key;
    struct list readers;

    struct transfer transfer;
    struct timer deadline;
    struct buffer sealed;
    struct budget_hold hold;

    /* Once opened. */
    struct arena head;
    struct stored_response response;
    struct shared_body *body;
};

static void stop(struct fetch *fetch)
{
    transfer_cancel(&fetch->transfer);
    timer_stop(&fetch->deadline);
}

static void show_response(struct reader *reader)
{
    reader->response = &reader->fetch->response;
    reader->body = reader->fetch->body;
}

static void finish(struct fetch *fetch, enum fetch_result result)
{
    stop(fetch);
    if (result != FETCH_OPENED)
        list_remove(&fetch->link);
    LIST_EACH(link, &fetch->readers) {
        struct reader *reader = CONTAINER_OF(link, struct reader, link);
        show_response(reader);
        reader->on_done(reader, result);
    }
}

/* Moves the head out, so that the buffer can become the body. */
static bool open_response(struct fetch *fetch)
{
    struct stored_response *response = &fetch->response;
    if (!seal_open_pieces(&fetch->key, &fetch->sealed, response, &fetch->head))
        return false;
    response->reason = arena_copy(&fetch->head, response->reason);
    response->headers = headers_copy(&response->headers, &fetch->head);
    response->trailers = headers_copy(&response->trailers, &fetch->head);
    memmove(fetch->sealed.data, response->body.data, response->body.size);
    fetch->sealed.size = response->body.size;
    fetch->body = shared_body_new(&fetch->sealed, &fetch->hold);
    response->body = buffer_slice(&fetch->body->bytes);
    budget_set(&fetch->hold, fetch->head.size);
    return true;
}

static void on_transferred(struct transfer *transfer)
{
    static const enum fetch_result failures[] = {[TRANSFER_DONE] = FETCH_UNREADABLE,
                                                 [TRANSFER_FAILED] = FETCH_STORE_FAILED,
                                                 [TRANSFER_MISSING] = FETCH_MISSING,
                                                 [TRANSFER_ALTERED] = FETCH_UNREADABLE};
    struct fetch *fetch = CONTAINER_OF(transfer, struct fetch, transfer);
    bool is_open = transfer->result == TRANSFER_DONE && open_response(fetch);
    finish(fetch, is_open ? FETCH_OPENED : failures[transfer->result]);
}

static void on_too_slow(struct timer *timer)
{
    finish(CONTAINER_OF(timer, struct fetch, deadline), FETCH_STORE_FAILED);
}

/* Null if there is no room for it. */
static struct fetch *fetch_new(struct fetches *fetches, const struct pieces *pieces,
                               const struct sha256 *key)
{
    struct budget_hold hold = {};
    if (!budget_request(&hold, pieces->size))
        return nullptr;
    struct fetch *fetch = memory_alloc(sizeof *fetch);
    *fetch = (struct fetch){.key = *key, .hold = hold};
    list_init(&fetch->readers);
    list_append(&fetches->all, &fetch->link);
    buffer_presize(&fetch->sealed, pieces->size);
    fetch->sealed.size = pieces->size;

    timer_init(&fetch->deadline, fetches->loop, on_too_slow);
    timer_set(&fetch->deadline, PIECES_LONGEST_TRANSFER_MS);
    fetch->transfer = (struct transfer){.verb = STORE_GET,
                                        .pieces = *pieces,
                                        .destination = fetch->sealed.data,
                                        .on_done = on_transferred};
    transfer_start(&fetch->transfer, &fetches->lane);
    return fetch;
}

static void fetch_free(struct fetch *fetch)
{
    stop(fetch);
    list_remove(&fetch->link);
    buffer_free(&fetch->sealed);
    budget_set(&fetch->hold, 0);
    arena_free(&fetch->head);
    shared_body_release(fetch->body);
    free(fetch);
}

/* The key stands for the record's id and token too. */
static struct fetch *find(const struct fetches *fetches, const struct sha256 *key)
{
    LIST_EACH(link, &fetches->all) {
        struct fetch *fetch = CONTAINER_OF(link, struct fetch, link);
        if (CRYPTO_memcmp(&fetch->key, key, sizeof *key) == 0)
            return fetch;
    }
    return nullptr;
}

enum fetch_result reader_join(struct reader *reader, struct fetches *fetches,
                              const struct pieces *pieces, const struct sha256 *response_key)
{
    reader->fetch = find(fetches, response_key);
    if (!reader->fetch)
        reader->fetch = fetch_new(fetches, pieces, response_key);
    if (!reader->fetch)
        return FETCH_NO_ROOM;
    list_append(&reader->fetch->readers, &reader->link);
    show_response(reader);
    return reader->body ? FETCH_OPENED : FETCH_PENDING;
}

void reader_leave(struct reader *reader)
{
    list_remove(&reader->link);
    if (reader->fetch && list_empty(&reader->fetch->readers))
        fetch_free(reader->fetch);
    reader->fetch = nullptr;
}

void fetches_init(struct fetches *fetches, struct loop *loop, struct store_session *session)
{
    fetches->loop = loop;
    lane_init(&fetches->lane, session);
    list_init(&fetches->all);
}

void fetches_stop(struct fetches *fetches)
{
    for (struct list *link; (link = list_shift(&fetches->all));)
        stop(CONTAINER_OF(link, struct fetch, link));
}
