#include "message.h"

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

enum {
    KEY_DIGITS = 12
};

static size_t declared_size(char *head)
{
    static const char field[] = "\r\nContent-Length:";
    char *end = strstr(head, "\r\n\r\n");
    if (!end)
        return 0;
    *end = '\0';
    const char *length = strcasestr(head, field);
    return (size_t)(end + 4 - head) + (length ? strtoul(length + strlen(field), nullptr, 10) : 0);
}

enum message_state message_read(struct message *message, int fd)
{
    static char dropped[1 << 20]; /* with MSG_TRUNC, TCP copies nothing into it */
    ssize_t got = message->size ? recv(fd, dropped, sizeof dropped, MSG_TRUNC)
                                : recv(fd, message->head + message->received,
                                       sizeof message->head - 1 - message->received, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN ? MESSAGE_PARTIAL : MESSAGE_BROKEN;
    message->received += (size_t)got;
    if (!message->size) {
        message->head[message->received] = '\0';
        message->size = declared_size(message->head);
    }
    if (!message->size || message->received < message->size)
        return MESSAGE_PARTIAL;
    bool exact = message->received == message->size;
    message->received = message->size = 0;
    return exact ? MESSAGE_WHOLE : MESSAGE_BROKEN;
}

struct buffer message_load(const char *path)
{
    struct buffer bytes = {};
    FILE *file = fopen(path, "rb");
    require(file != nullptr, path);
    while (!feof(file) && !ferror(file)) {
        char *room = buffer_reserve(&bytes, BUFSIZ);
        bytes.size += fread(room, 1, BUFSIZ, file);
    }
    fclose(file);
    return bytes;
}

void write_key(char *digits, size_t key)
{
    for (int place = KEY_DIGITS; place--; key /= 10)
        digits[place] = (char)('0' + key % 10);
}

int connect_to(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(fd >= 0, "socket");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "connect");
    return fd;
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void require(bool holds, const char *what)
{
    if (!holds)
        err(EXIT_FAILURE, "%s", what);
}
