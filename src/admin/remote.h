/* A blocking client of the admin socket, for the command line. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

struct remote_response {
    struct buffer bytes; /* the caller frees it; it may serve another call first */
    int status;
    struct slice head, body; /* within `bytes` */
};

/* The id of the process that listens there, 0 if it is out of our sight, or -1 if none does. */
pid_t remote_listener(const char *socket_path);

/* POSTs `body` to `target`. True if a whole response came, whatever its status. */
bool remote_call(const char *socket_path, struct slice target, struct slice body,
                 struct remote_response *response, struct error *error);

/* The halves of remote_call(), for several calls at once. The first returns the connection, or -1
 * if nothing was sent. The second closes it. */
int remote_send(const char *socket_path, struct slice target, struct slice body,
                struct error *error);
bool remote_receive(int fd, const char *socket_path, struct remote_response *response,
                    struct error *error);

/* Appends to a target's query. */
void remote_add_parameter(struct buffer *target, const char *name, struct slice value);

/* Empty if there is no such line. */
struct slice remote_header(const struct remote_response *response, struct slice name);
