#include "net/transport.h"

#include "net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <sys/socket.h>

static void note_failure(struct conn *conn, const char *failure)
{
    if (!conn->failure)
        conn->failure = failure;
}

/* SSL_get_error() takes any error in the thread's queue, such as one of libpq's, for its own. */
static void forget_errors(void)
{
    if (ERR_peek_error())
        ERR_clear_error();
    errno = 0;
}

static bool is_retryable(int tls_error)
{
    return tls_error == SSL_ERROR_WANT_READ || tls_error == SSL_ERROR_WANT_WRITE;
}

enum handshake_step transport_handshake(struct conn *conn)
{
    forget_errors();
    int result = SSL_do_handshake(conn->ssl);
    int error = result == 1 ? SSL_ERROR_NONE : SSL_get_error(conn->ssl, result);
    if (is_retryable(error))
        return error == SSL_ERROR_WANT_READ ? HANDSHAKE_NEEDS_INPUT : HANDSHAKE_NEEDS_ROOM;
    if (error != SSL_ERROR_NONE) {
        note_failure(conn, tls_failure(conn->ssl));
        conn->peer_finished = true;
    }
    return HANDSHAKE_OVER;
}

static size_t receive_tls(struct conn *conn, char *space, size_t size)
{
    size_t total = 0, count;
    do {
        forget_errors();
        if (!SSL_read_ex(conn->ssl, space + total, size - total, &count)) {
            int error = SSL_get_error(conn->ssl, 0);
            conn->peer_finished = !is_retryable(error);
            if (conn->peer_finished && error != SSL_ERROR_ZERO_RETURN)
                note_failure(conn, tls_failure(conn->ssl));
            break;
        }
        total += count;
    } while (total < size && (SSL_has_pending(conn->ssl) || count == SSL3_RT_MAX_PLAIN_LENGTH));
    return total;
}

size_t transport_receive(struct conn *conn, char *space, size_t size)
{
    if (conn->ssl)
        return receive_tls(conn, space, size);

    ssize_t count = recv(conn->fd, space, size, 0);
    if (count > 0)
        return (size_t)count;
    conn->peer_finished = count == 0 || (errno != EAGAIN && errno != EINTR);
    if (conn->peer_finished && count < 0)
        note_failure(conn, strerror(errno));
    return 0;
}

static size_t send_tls(struct conn *conn, struct slice bytes)
{
    size_t total = 0, count;
    while (total < bytes.size) {
        conn->sends++; /* even a call that fails may leave a record on its way */
        forget_errors();
        if (!SSL_write_ex(conn->ssl, bytes.data + total, bytes.size - total, &count)) {
            if (!is_retryable(SSL_get_error(conn->ssl, 0)))
                note_failure(conn, tls_failure(conn->ssl));
            break;
        }
        total += count;
    }
    return total;
}

static size_t send_plain(struct conn *conn, struct slice first, struct slice second)
{
    struct iovec parts[] = {{(void *)first.data, first.size}, {(void *)second.data, second.size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    ssize_t count = second.size ? sendmsg(conn->fd, &message, MSG_NOSIGNAL)
                                : send(conn->fd, first.data, first.size, MSG_NOSIGNAL);
    if (count > 0) {
        conn->sends++;
        return (size_t)count;
    }
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        note_failure(conn, strerror(errno));
    return 0;
}

size_t transport_send(struct conn *conn, struct slice first, struct slice second)
{
    size_t sent = conn->ssl ? send_tls(conn, first) : send_plain(conn, first, second);
    if (conn->ssl && sent == first.size)
        sent += send_tls(conn, second);
    conn->bytes_sent += sent;
    return sent;
}

void transport_send_close_notify(struct conn *conn)
{
    if (!conn->ssl || conn->handshaking || conn->failure || conn_backlog(conn) ||
        SSL_get_shutdown(conn->ssl) & SSL_SENT_SHUTDOWN)
        return;
    if (SSL_shutdown(conn->ssl) < 0)
        tls_failure(conn->ssl);
}
