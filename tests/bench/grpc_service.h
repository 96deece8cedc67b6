/* The upstream's HTTP/2 side: unary gRPC calls that all get the same answer. */
#pragma once

#include "h2.h"

struct grpc_service {
    struct h2_message answer; /* followed by `grpc-status: 0` */
    size_t calls;
};

/* A session for one connection. The caller owns it. */
nghttp2_session *grpc_service_accept(struct grpc_service *service);
