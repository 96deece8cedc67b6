#include "upstream/reservation.h"

#include "upstream/upstream.h"

struct reservation *reservation_new(void)
{
    return memory_zeroed(sizeof(struct reservation));
}

void reservation_leave(struct reservation *reservation)
{
    if (reservation->user)
        *reservation->user = nullptr;
    reservation->user = nullptr;
}

void reservation_join(struct reservation *reservation, struct reservation **user)
{
    reservation_leave(reservation);
    reservation->user = user;
    *user = reservation;
}

void reservation_move(struct reservation *reservation, struct pool *pool)
{
    if (reservation->conn)
        upstream_conn_move(reservation->conn, pool);
}

void reservation_free(struct reservation *reservation)
{
    reservation_leave(reservation);
    if (reservation->conn)
        upstream_conn_close(reservation->conn);
    free(reservation);
}
