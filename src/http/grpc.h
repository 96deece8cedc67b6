/* What gRPC puts into HTTP messages. Its own messages stay opaque bytes. */
#pragma once

#include "http/problem.h"

enum grpc_status {
    GRPC_NO_STATUS = -1,
    GRPC_OK,
    GRPC_CANCELLED,
    GRPC_UNKNOWN,
    GRPC_INVALID_ARGUMENT,
    GRPC_DEADLINE_EXCEEDED,
    GRPC_NOT_FOUND,
    GRPC_ALREADY_EXISTS,
    GRPC_PERMISSION_DENIED,
    GRPC_RESOURCE_EXHAUSTED,
    GRPC_FAILED_PRECONDITION,
    GRPC_ABORTED,
    GRPC_OUT_OF_RANGE,
    GRPC_UNIMPLEMENTED,
    GRPC_INTERNAL,
    GRPC_UNAVAILABLE,
    GRPC_DATA_LOSS,
    GRPC_UNAUTHENTICATED
};

/* By its Content-Type. gRPC-Web has its status in the body, and is plain HTTP to us. */
bool grpc_is_call(const struct headers *headers);

/* A line that gRPC defines, without which a response means something else. */
bool grpc_owns_header(const struct header *line);

bool grpc_is_timeout(const struct header *line);

/* GRPC_NO_STATUS unless there is exactly one, and that a number. */
enum grpc_status grpc_read_status(const struct headers *lines);

/* A whole response as HTTP would put it: the equivalent status, and all its lines as headers, with
 * Retry-After for a pushback. False if it has no grpc-status. */
bool grpc_as_http(const struct response *response, bool has_message, struct response *equivalent,
                  struct arena *arena);

/* For a response with a message whose author could not send trailers. */
void grpc_move_status_to_trailers(struct headers *headers, struct headers *trailers,
                                  struct arena *arena);

/* The proxy's own error, as a response that is all head. `facts` may be null. */
void grpc_render_problem(const struct problem *problem, const struct problem_facts *facts,
                         struct response *response, struct arena *arena);
