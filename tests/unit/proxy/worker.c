#include "proxy/worker.h"

#include "base/metrics.h"

static struct front_group group = {.fronts = 1};

void worker_start(struct exchanges *worker, struct config *config)
{
    budget_set_limit((size_t)config->max_buffered);
    *worker = (struct exchanges){.claims = claims_new(nullptr, nullptr),
                                 .generation = generation_new(nullptr, config)};
    worker->previous_claims = worker->claims;
    list_init(&worker->all);
    abandoned_list_init(&worker->abandoned, nullptr, &group);
}

size_t worker_stop(struct exchanges *worker)
{
    LIST_EACH(link, &worker->all) {
        struct stream *client = CONTAINER_OF(link, struct exchange, link)->client;
        if (client)
            fake_fail(CONTAINER_OF(client, struct fake_stream, stream), STREAM_SHUTDOWN, "stopped");
    }
    LIST_EACH(link, &worker->all)
        exchange_end(CONTAINER_OF(link, struct exchange, link));
    size_t unsettled = claims_free(worker->claims);
    generation_release(worker->generation);
    fake_loop_turn();
    return unsettled;
}

struct fake_stream *worker_request(struct exchanges *worker, const char *method, const char *lines,
                                   int64_t length)
{
    struct fake_stream *client = fake_client_new();
    struct request request = {.method = slice_of(method),
                              .target = SLICE("/charges"),
                              .path = SLICE("/charges"),
                              .authority = SLICE("shop.test"),
                              .headers = fake_headers(lines),
                              .length = length,
                              .has_framing = length != 0,
                              .peer.address = "192.0.2.1"};
    ip_parse(&request.peer.ip, slice_of(request.peer.address));
    request.upgrade = slice_of(fake_header(&request.headers, "Upgrade"));
    exchange_begin(worker, &client->stream, &request);
    fake_loop_turn();
    return client;
}

void workers_finish(void)
{
    while (fake_loop_run_job())
        continue;
    REQUIRE(!budget_used(), "the budget is not back at zero");
    REQUIRE(!group.slots && !group.abandoned, "a place in max_connections is still taken");
    REQUIRE(!fake_loop_timer_count(), "a timer is left in the loop");
    REQUIRE(!metric_read(METRIC_PENDING_WRITES), "a write still counts as pending");
    fake_streams_clear();
    fake_store_clear();
    fake_log_clear();
}
