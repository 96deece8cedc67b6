/* What the benchmark's own peers share. Their HTTP/1.1 is one message at a time, with
 * Content-Length. */
#pragma once

#include "base/buffer.h"

struct message {
    char head[8192]; /* ends with NUL; valid from MESSAGE_WHOLE to the next read */
    size_t received;
    size_t size; /* of head and body; 0 until the head is whole */
};

enum message_state {
    MESSAGE_PARTIAL,
    MESSAGE_WHOLE,
    MESSAGE_BROKEN
};

/* Reads once from a readable socket. The body is counted and dropped. */
enum message_state message_read(struct message *message, int fd);

/* The caller owns the result. */
struct buffer message_load(const char *path);

/* Writes `key` over the run of '#' that a request file has in its place. */
void write_key(char *digits, size_t key);

/* Returns a blocking socket to that port on loopback. */
int connect_to(uint16_t port);

/* In seconds. */
double now(void);

/* Exits with the cause unless `holds`. */
void require(bool holds, const char *what);
