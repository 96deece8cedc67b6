/* The one form in which requests and answers pass between the layers. */
#pragma once

#include "http/headers.h"
#include "net/cidr.h"

#include <sys/types.h>

enum {
    LENGTH_UNKNOWN = -1
};

struct peer {
    struct ip ip;
    char address[46]; /* "unix" on a unix socket */
    uid_t uid;        /* on a unix socket */
    bool is_unnamed;  /* a balancer relays it, and its PROXY header did not say who it is */
    bool tls;
    bool has_certificate;
    uint8_t certificate_digest[32]; /* SHA-256 of the verified client certificate */
};

void peer_set_ip(struct peer *peer, struct ip ip);

static inline bool peer_is_trusted(const struct peer *peer, const struct cidrs *trusted)
{
    return !peer->is_unnamed && cidrs_contain(trusted, &peer->ip);
}

struct request {
    struct slice method;
    struct slice target; /* byte for byte */
    struct slice path;   /* as sent, without scheme, authority or query */
    struct slice query;  /* without the question mark */
    /* Host, with any port. An absolute target's authority overrules it. Empty if neither came. */
    struct slice authority;
    struct headers headers; /* without Connection, Expect and the framing lines */
    struct slice upgrade;   /* the protocols that the client asks to switch to */
    int64_t length;         /* of the body; LENGTH_UNKNOWN if it is chunked */
    bool has_framing;       /* a Content-Length or Transfer-Encoding came */
    bool accepts_trailers;  /* its TE says so */
    struct peer peer;
};

struct response {
    int status;
    struct slice reason; /* empty for the usual phrase */
    struct headers headers;
    int64_t length;          /* as declared, even where no body follows; or LENGTH_UNKNOWN */
    struct headers trailers; /* only once it is whole */
};

/* The length to announce for a whole body. HTTP/1.1 has room for trailers only without one. */
int64_t response_length(const struct response *response, size_t body_size);

/* Of its head. */
struct response response_copy(const struct response *response, struct arena *arena);
void request_copy(struct request *copy, const struct request *request, struct arena *arena);

/* The target without any scheme and authority, which an upstream would prefer to our Host. */
struct slice request_origin_form(const struct request *request, struct arena *arena);

/* The authority without its port or a final dot, in the case it came in. */
struct slice authority_host_name(struct slice authority);

static inline struct slice request_host_name(const struct request *request)
{
    return authority_host_name(request->authority);
}

/* The Authorization line that logs in a whole connection, as NTLM and Negotiate do, or null. */
const struct header *request_connection_login(const struct request *request);

/* Those that change nothing, and so are not expected to have a body. */
bool method_is_safe(struct slice method);

static inline bool status_allows_body(int status)
{
    return status >= 200 && status != 204 && status != 304;
}
