#include "claims/history.h"

#include "base/clock.h"
#include "base/random.h"
#include "engine/write_back.h"

enum {
    MALLOC_OVERHEAD = 24,
    BYTES_PER_BUCKET = 512,
    LEAST_RECORDS = 1024 /* a record loses its body rather than leave room for fewer */
};

struct entry {
    struct list link;
    struct entry *next_in_bucket;
    struct store_id id;
    uint64_t sequence;
    int64_t written_ms, expires_ms;
    uint32_t size;
    bool is_release, is_marked;
    char record[];
};

struct history {
    pthread_mutex_t lock;
    size_t limit, used, bucket_count;
    struct entry **buckets;
    uint64_t bucket_seed, last_sequence;
    /* The oldest first. A walk takes entries off the end of the one, and puts them before the
     * other. */
    struct list unwalked, entries;
    bool walks_all;
};

/* Where the id's entry is, or would go. */
static struct entry **find(struct history *history, const struct store_id *id)
{
    struct entry **place =
        &history->buckets[store_id_bucket(id, history->bucket_seed, history->bucket_count)];
    while (*place && memcmp(&(*place)->id, id, sizeof *id) != 0)
        place = &(*place)->next_in_bucket;
    return place;
}

static size_t cost_of(const struct entry *entry)
{
    return sizeof *entry + entry->size + MALLOC_OVERHEAD;
}

static void remove_at(struct history *history, struct entry **place)
{
    struct entry *entry = *place;
    *place = entry->next_in_bucket;
    list_remove(&entry->link);
    history->used -= cost_of(entry);
    free(entry);
}

static struct entry *oldest(struct history *history)
{
    struct list *list = list_empty(&history->unwalked) ? &history->entries : &history->unwalked;
    return list_empty(list) ? nullptr : CONTAINER_OF(list->next, struct entry, link);
}

static void drop_oldest(struct history *history, int64_t written_before_ms)
{
    for (struct entry *entry; (entry = oldest(history)) && (history->used > history->limit ||
                                                            entry->written_ms < written_before_ms);)
        remove_at(history, find(history, &entry->id));
}

struct history *history_new(size_t limit)
{
    struct history *history = memory_zeroed(sizeof *history);
    pthread_mutex_init(&history->lock, nullptr);
    list_init(&history->unwalked);
    list_init(&history->entries);
    history->limit = limit;
    history->bucket_count = limit / BYTES_PER_BUCKET + 1;
    history->used = history->bucket_count * sizeof(struct entry *);
    history->buckets = memory_zeroed(history->used);
    random_fill((uint8_t *)&history->bucket_seed, sizeof history->bucket_seed);
    return history;
}

void history_free(struct history *history)
{
    drop_oldest(history, INT64_MAX);
    pthread_mutex_destroy(&history->lock);
    free(history->buckets);
    free(history);
}

static struct entry *entry_new(struct history *history, const struct store_op *op)
{
    struct slice record = op->value;
    struct buffer shorter = {};
    bool is_release = op->verb == STORE_DELETE;
    if (record.size > history->limit / LEAST_RECORDS &&
        record_drop_response(&op->id, record, &shorter))
        record = buffer_slice(&shorter);

    struct entry *entry = memory_alloc(sizeof *entry + record.size);
    int64_t now_ms = clock_ms();
    *entry = (struct entry){.id = op->id,
                            .written_ms = now_ms,
                            .expires_ms = is_release ? INT64_MAX : now_ms + op->ttl_ms,
                            .size = (uint32_t)record.size,
                            .is_release = is_release};
    memcpy(entry->record, record.data, record.size);
    buffer_free(&shorter);
    return entry;
}

/* A release that found nothing says nothing about another attempt's record. */
static bool replaces(const struct store_op *op, enum store_result result, const struct entry *kept)
{
    return result == STORE_APPLIED ||
           (kept && slice_starts_with((struct slice){kept->record, kept->size}, op->expected));
}

void history_note(struct history *history, const struct store_op *op, enum store_result result)
{
    if (!history ||
        (result != STORE_APPLIED && (op->verb != STORE_DELETE || result != STORE_ABSENT)))
        return;
    struct entry *entry = entry_new(history, op);

    pthread_mutex_lock(&history->lock);
    struct entry **place = find(history, &op->id);
    if (replaces(op, result, *place)) {
        if (*place)
            remove_at(history, place);
        entry->sequence = ++history->last_sequence;
        entry->is_marked =
            history->walks_all; /* it may yet have been the old server that took it */
        entry->next_in_bucket = *place;
        *place = entry;
        list_append(&history->entries, &entry->link);
        history->used += cost_of(entry);
        drop_oldest(history, 0);
    } else {
        free(entry);
    }
    pthread_mutex_unlock(&history->lock);
}

void history_forget_before(struct history *history, int64_t time_ms)
{
    pthread_mutex_lock(&history->lock);
    drop_oldest(history, time_ms);
    pthread_mutex_unlock(&history->lock);
}

void history_rewind(struct history *history, bool all)
{
    pthread_mutex_lock(&history->lock);
    list_splice(&history->unwalked, &history->entries);
    history->walks_all = all;
    pthread_mutex_unlock(&history->lock);
}

static void fill_item(struct history_item *item, const struct entry *entry)
{
    *item = (struct history_item){entry->id, entry->sequence, entry->is_release, entry->expires_ms,
                                  item->record};
    item->record.size = 0;
    buffer_add(&item->record, (struct slice){entry->record, entry->size});
}

bool history_next(struct history *history, struct history_item *item)
{
    bool found = false;
    int64_t now_ms = clock_ms();
    pthread_mutex_lock(&history->lock);
    while (!found && !list_empty(&history->unwalked)) {
        struct entry *entry = CONTAINER_OF(history->unwalked.previous, struct entry, link);
        list_remove(&entry->link);
        list_prepend(&history->entries, &entry->link);
        found = entry->expires_ms > now_ms &&
                (history->walks_all || entry->is_release || entry->is_marked);
        entry->is_marked = false;
        if (found)
            fill_item(item, entry);
    }
    pthread_mutex_unlock(&history->lock);
    return found;
}

bool history_refresh(struct history *history, struct history_item *item)
{
    pthread_mutex_lock(&history->lock);
    const struct entry *entry = *find(history, &item->id);
    bool has_changed = entry && entry->sequence != item->sequence;
    if (has_changed)
        fill_item(item, entry);
    pthread_mutex_unlock(&history->lock);
    return has_changed;
}

void history_mark(struct history *history, const struct store_id *id)
{
    pthread_mutex_lock(&history->lock);
    struct entry *entry = *find(history, id);
    if (entry)
        entry->is_marked = true;
    pthread_mutex_unlock(&history->lock);
}
