#include "proxy/login.h"

/* One client connection's, at one upstream. */
struct login {
    struct login *next;
    struct generation *generation; /* keeps the name, and the reservation's pool, alive */
    const char *upstream_name;
    struct buffer authorization; /* the last that was forwarded */
    struct reservation *reservation;
};

struct logins {
    struct connection_context context;
    struct login *first;
};

static void on_client_closed(struct connection_context *context)
{
    struct logins *logins = CONTAINER_OF(context, struct logins, context);
    for (struct login *login = logins->first, *next; login; login = next) {
        next = login->next;
        reservation_free(login->reservation);
        generation_release(login->generation);
        buffer_free(&login->authorization);
        free(login);
    }
    free(logins);
}

static struct logins *logins_of(const struct stream *client)
{
    return client->context && *client->context
               ? CONTAINER_OF(*client->context, struct logins, context)
               : nullptr;
}

static struct login *find_login(const struct exchange *exchange)
{
    const struct logins *logins = logins_of(exchange->client);
    struct login *login = logins ? logins->first : nullptr;
    while (login && strcmp(login->upstream_name, exchange_upstream(exchange)->name) != 0)
        login = login->next;
    return login;
}

static struct login *add_login(struct exchange *exchange)
{
    struct logins *logins = logins_of(exchange->client);
    if (!logins) {
        logins = memory_zeroed(sizeof *logins);
        logins->context.on_close = on_client_closed;
        *exchange->client->context = &logins->context;
    }
    struct login *login = memory_zeroed(sizeof *login);
    login->generation = generation_retain(exchange->generation);
    login->reservation = reservation_new();
    login->next = logins->first;
    logins->first = login;
    return login;
}

void login_imply(struct exchange *exchange)
{
    const struct login *login = find_login(exchange);
    if (!login || request_connection_login(&exchange->request))
        return;
    struct slice value = arena_copy(&exchange->arena, buffer_slice(&login->authorization));
    headers_append(&exchange->request.headers, &exchange->arena,
                   (struct header){.name = SLICE("Authorization"),
                                   .value = value,
                                   .kind = HEADER_AUTHORIZATION,
                                   .is_implied = true});
}

bool login_applies(const struct request *request)
{
    return request_connection_login(request);
}

struct reservation *login_reserve(struct exchange *exchange)
{
    if (!exchange->client || !exchange->client->context)
        return nullptr;
    struct login *login = find_login(exchange);
    if (!login)
        login = add_login(exchange);
    login->authorization.size = 0;
    buffer_add(&login->authorization, request_connection_login(&exchange->request)->value);

    /* There may have been a reload since the last request. */
    struct generation *previous = login->generation;
    reservation_move(login->reservation, exchange_pool(exchange));
    login->generation = generation_retain(exchange->generation);
    login->upstream_name = exchange_upstream(exchange)->name;
    generation_release(previous);
    return login->reservation;
}
