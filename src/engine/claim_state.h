/* One attempt's hold on a key: which store operation comes next, and what each reply means. No I/O
 * and no clock, so a test can drive it through any order of events. One operation at a time. */
#pragma once

#include "engine/decide.h"

enum claim_phase {
    CLAIM_CLAIMING,
    CLAIM_INSPECTING, /* another attempt's record is running; is its lease alive? */
    CLAIM_WAITING,    /* it is; the next operation is due early if that record changes */
    CLAIM_HOLDING,    /* the request may be forwarded; the lease is renewed */
    CLAIM_SETTLING,
    CLAIM_RETRYING, /* the settlement failed or is slow, and lives on without its request */
    CLAIM_SWEEPING, /* released, but a write whose reply was lost may yet land, or be undone */
    CLAIM_OVER
};

/* A large response's pieces are written before its record, and the lease is renewed meanwhile. */
enum claim_pieces {
    PIECES_NONE,
    PIECES_WRITING, /* until claim_state_on_pieces() */
    PIECES_PAUSED,  /* they failed, and go on once a renewal gets through */
    PIECES_WRITTEN,
    PIECES_UNWANTED /* no record will refer to them */
};

struct claim_state {
    enum claim_phase phase;
    struct store_id id;
    const struct identity *identity; /* only until the claim is won or lost */
    struct sha256 caller_key;
    int64_t lease_ms, processing_ttl_ms, ttl_ms;
    struct buffer running; /* the encoded record while the request runs */
    struct buffer settled; /* and the one that replaces it */
    enum settlement settlement;
    int64_t wait_until_ms, settled_at_ms;
    unsigned repeats; /* in a row, for the back-off */
    bool may_ask, only_looks;
    bool is_previous;   /* its twin speaks for the key */
    bool is_observed;   /* nothing rests on its record */
    bool met_record;    /* some attempt is known to have had the key */
    bool stray_claim;   /* the claim's reply was lost, or its release's */
    bool stray_renewal; /* a renewal's reply was lost */
    bool renewing;      /* the operation under way is a renewal */
    bool is_draining;

    /* Renewals show whether the store takes other writes than the response. */
    bool has_response; /* in `settled`, or in pieces */
    enum claim_pieces pieces;
    bool is_probe_due;     /* a renewal goes before the next try */
    unsigned failures;     /* of the response's writes */
    int64_t renewed_at_ms; /* the last reply to one, since the settlement */
    int64_t writing_ms;    /* spent on the pieces while the store was well */
};

/* What the request hears. After all but WON, it has no more to do with the claim. */
enum claim_event {
    CLAIM_NO_EVENT,
    CLAIM_WON,
    CLAIM_LOST, /* see the verdict */
    CLAIM_STORE_FAILED,
    CLAIM_FOUND_NOTHING, /* for one that only looks */
    CLAIM_SETTLED,
    CLAIM_SETTLEMENT_DELAYED,
    CLAIM_SUPERSEDED /* it may have run, but the record is another owner's by now */
};

struct claim_step {
    enum claim_event event;
    enum verdict verdict;
    struct finding finding; /* behind the verdict */
    int64_t delay_ms;       /* until the next operation, unless the phase is OVER */
};

struct claim_request {
    const struct identity *identity; /* borrowed until the first event */
    const struct policy *policy;
    struct token attempt;
    struct twin twin;
    bool only_looks; /* it neither claims nor waits */

    /* For operators. */
    int64_t created_ms;
    struct slice method, path, request_id;
    int64_t upstream_deadline_ms; /* how long the owner will wait for the upstream */
};

/* A duplicate of a running request waits for the policy's `wait` before it hears so. */
void claim_state_init(struct claim_state *state, const struct claim_request *request,
                      int64_t now_ms);
void claim_state_free(struct claim_state *state);

/* Fills in the next operation, which borrows from the state. */
void claim_state_next(struct claim_state *state, int64_t now_ms, struct store_op *op);

void claim_state_on_reply(struct claim_state *state, const struct store_reply *reply,
                          int64_t now_ms, struct claim_step *step);

/* How an attempt ended. The rest matters only for SETTLEMENT_KEEP. */
struct attempt_result {
    enum settlement settlement;
    int status;
    bool in_doubt;
    int64_t answered_ms;                    /* by the wall clock */
    const struct stored_response *response; /* null to keep only the status */
};

/* Ends HOLDING. Returns null, and the next operation is due as soon as none is under way; or a
 * sealer, whose pieces the caller writes whenever the state says PIECES_WRITING. */
struct sealer *claim_state_settle(struct claim_state *state, const struct attempt_result *result,
                                  int64_t now_ms);

/* Until when the pieces must live. */
int64_t claim_state_pieces_expiry_ms(const struct claim_state *state);

/* Returns the delay until the next operation, which counts unless one is under way. */
int64_t claim_state_on_pieces(struct claim_state *state, bool have_landed);

/* The request waits no longer for the settlement. False if it has heard already. */
bool claim_state_detach(struct claim_state *state);

/* The daemon is stopping. Sweeping, which could take a quarter of an hour, gets one last try. */
void claim_state_drain(struct claim_state *state);

/* Nobody needs the verdict any more. True if that ends the claim, which was only waiting. */
bool claim_state_stop_waiting(struct claim_state *state);
