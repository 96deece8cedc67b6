#include "proxy/exchange.h"

enum {
    CHECK_MS = 50
};

static void give_up(struct exchange *exchange, const char *cause)
{
    abandoned_remove(exchange);
    exchange->abandoned.is_given_up = true;
    exchange_give_up(exchange, cause);
}

static void on_deadline(struct timer *timer)
{
    give_up(CONTAINER_OF(timer, struct exchange, abandoned.deadline),
            "the answer had not ended at late_timeout");
}

/* When all workers together have too many, those that have more than an equal share end their
 * oldest. They keep checking, since another worker may be the one that passes the limit. */
static void keep_to_limit(struct timer *check)
{
    struct exchanges *exchanges = CONTAINER_OF(check, struct exchanges, abandoned.check);
    struct abandoned_list *list = &exchanges->abandoned;
    int64_t limit = exchanges->generation->config->front.max_connections / 2;
    int64_t share = limit / list->group->fronts;
    while (list->count > share && list->group->abandoned > limit)
        give_up(CONTAINER_OF(list->oldest_first.next, struct exchange, abandoned.link),
                "requests whose clients had left took half of max_connections");
    if (list->count > share)
        timer_set(check, CHECK_MS);
}

void abandoned_list_init(struct abandoned_list *list, struct loop *loop, struct front_group *group)
{
    *list = (struct abandoned_list){.group = group};
    list_init(&list->oldest_first);
    timer_init(&list->check, loop, keep_to_limit);
}

static void count(struct abandoned_list *list, int64_t change)
{
    list->count += change;
    list->group->abandoned += change;
    list->group->slots += change;
}

void abandoned_add(struct exchange *exchange, int64_t delay_ms)
{
    struct abandoned_list *list = &exchange->exchanges->abandoned;
    list_append(&list->oldest_first, &exchange->abandoned.link);
    count(list, 1);
    timer_init(&exchange->abandoned.deadline, exchange->exchanges->loop, on_deadline);
    timer_set(&exchange->abandoned.deadline, delay_ms);
    keep_to_limit(&list->check);
}

void abandoned_remove(struct exchange *exchange)
{
    struct abandoned_list *list = &exchange->exchanges->abandoned;
    if (!list_linked(&exchange->abandoned.link))
        return;
    list_remove(&exchange->abandoned.link);
    count(list, -1);
    timer_stop(&exchange->abandoned.deadline);
    if (!list->count)
        timer_stop(&list->check);
}
