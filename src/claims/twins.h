/* A request's claims. Usually there is one. During a move to another store or scope, the key is
 * claimed and recorded in both places, so that daemons which know only one of them meet it too. The
 * request runs only if it wins both. It hears one event for the two, as from a single claim. */
#pragma once

#include "claims/claims.h"

enum place {
    PLACE_CURRENT,
    PLACE_PREVIOUS,
    PLACE_COUNT
};

static inline enum place place_other(enum place place)
{
    return place == PLACE_CURRENT ? PLACE_PREVIOUS : PLACE_CURRENT;
}

/* The caller owns it, and keeps it and the request's slices until an event other than CLAIM_WON. */
struct twins {
    /* The caller fills these in, and zeroes the rest. There is no move if both places have one
     * store and one id. */
    struct claims *claims[PLACE_COUNT];
    const struct identity *identities[PLACE_COUNT];
    claim_callback *on_event;
    void *owner;

    enum place found_in; /* of the finding, for CLAIM_LOST */

    enum twins_phase {
        TWINS_SINGLE,
        TWINS_CLAIMING_PREVIOUS,
        TWINS_LOOKING, /* that was lost, but the current place may know better */
        TWINS_CLAIMING_CURRENT,
        TWINS_FREEING, /* that was lost, so the previous is released before anyone hears */
        TWINS_HOLDING
    } phase;
    struct claim *held[PLACE_COUNT];
    struct twins_move *move;
};

void twins_start(struct twins *twins, const struct claim_request *request);

/* As for one claim. */
bool twins_stop_waiting(struct twins *twins);
void twins_settle(struct twins *twins, const struct attempt_result *result,
                  struct shared_body *body);

/* Safe on a zeroed one. A finding may borrow from it until then. */
void twins_free(struct twins *twins);
