/* One request of an HTTP/2 client, and its response. */
#pragma once

#include "http/h2_stream.h"

struct h2_client_stream {
    struct h2_stream h2;
    bool is_head, is_grpc, awaits_continue;
    bool has_response, response_has_body;

    /* A head that may turn out to be the whole response waits here, until the turn's end. */
    struct response waiting_head;
    struct task head_task;

    int64_t waiting_since_ms; /* 0 after any progress */
    int64_t answered_ms;      /* if the response has ended before the request */
};

static inline struct h2_client_stream *h2_client_stream_of(const struct h2_stream *stream)
{
    return CONTAINER_OF(stream, struct h2_client_stream, h2);
}

struct h2_client_stream *h2_client_stream_new(struct h2_session *session,
                                              const struct h2_head *head);
void h2_client_stream_free(struct h2_stream *h2);

/* Tells any owner, and responds with `problem`, or resets the stream if a response has begun. */
void h2_client_stream_refuse(struct h2_client_stream *stream, enum stream_error error,
                             const struct problem *problem);

/* Call it regularly. It ends a stream whose body or window has not moved for this long, and
 * one whose response has left while the request goes on. */
void h2_client_stream_check(struct h2_client_stream *stream, int64_t idle_timeout_ms);
