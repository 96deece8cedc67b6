/* A reservation, as the requests that use it see it. */
#pragma once

#include "upstream/upstream_conn.h"

struct reservation {
    struct upstream_conn *conn; /* between requests */
    struct reservation **user;  /* the latest request's pointer to it, while that is under way */
};

/* Sets `*user`, which becomes null when a later request joins or the reservation is freed. */
void reservation_join(struct reservation *reservation, struct reservation **user);
void reservation_leave(struct reservation *reservation);
