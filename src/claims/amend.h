/* Changes a record that is not ours: releases it, completes it with a response from elsewhere, or
 * erases its response. It reads the record, judges it by engine/settle.h, and writes only if
 * nothing has touched it since, not even a renewal of its lease. Then it does the same to the
 * record's twin. */
#pragma once

#include "claims/transfer.h"
#include "engine/settle.h"

/* Only APPLIED and UNCONFIRMED can have changed anything. */
enum amend_result {
    AMEND_APPLIED,
    AMEND_ABSENT,        /* there was no record to read */
    AMEND_UNREADABLE,    /* not a record, or its secret is missing; `force` does not help */
    AMEND_OTHER_ATTEMPT, /* nor does it here */
    AMEND_NOT_DONE,      /* so there is nothing to erase */
    AMEND_UNSAFE,        /* it takes `force` */
    AMEND_DECLINED,      /* by `prepare` */
    AMEND_BAD_RESPONSE,  /* it breaks HTTP's rules or the policy's limit */
    AMEND_CHANGED,       /* the record changed or went between the read and the write */
    AMEND_STORE_FAILED,
    AMEND_UNCONFIRMED /* the write may have been applied, or may yet be */
};

/* The caller owns it, and keeps it and what it points to until `on_done`. */
struct amendment {
    struct store_id id;
    enum settlement settlement; /* RELEASE or KEEP */
    bool erases; /* with KEEP: the record keeps its status and lifetime, and loses its response */
    bool force;  /* goes ahead whatever the record's state */
    const struct secrets *secrets;
    const struct token *attempt; /* if set, only this attempt's record is changed */

    /* Set, with `attempt`, for a verdict of `settle_url`, which changes only a doubtful record. */
    const struct sha256 *caller_key;

    /* During a move. A record that is absent is looked for in the other store too. */
    struct store_session *other_session;
    const struct identity *twin_identity; /* for a verdict: the retry's, in the twin's place */
    enum twin_result {
        TWIN_AGREES, /* or there is none */
        TWIN_OUT_OF_REACH,
        TWIN_UNCHANGED /* though it is the same attempt's */
    } twin_result;

    /* For KEEP. `prepare` may be the one to set them. */
    const struct policy *policy;
    struct response response;
    struct slice body;
    bool lacks_body; /* it was too large to keep */

    /* The last word before the write, on a record that has passed. It must return false once the
     * session is being freed. */
    bool (*prepare)(struct amendment *amendment, const struct record *record);
    /* Comes exactly once, never inline, and may free the amendment. `why` is borrowed; it is empty
     * unless the result is UNSAFE, BAD_RESPONSE, STORE_FAILED or UNCONFIRMED, or is APPLIED and the
     * former response's pieces are left to expire. */
    void (*on_done)(struct amendment *amendment, enum amend_result result, const char *why);

    /* amend.c's own, and zeroed at first. */
    struct store_session *session;
    bool has_looked_elsewhere, is_at_twin;
    struct twin twin;
    struct token twin_attempt;
    struct sha256 twin_caller_key;
    struct store_op op;
    struct buffer expected, value, tombstone;
    struct store_id tombstone_id;
    int64_t remaining_ms;  /* of the record that was read */
    struct sealer *sealer; /* for a response that goes in pieces */
    struct pieces former;  /* those of the record that was read */
    struct lane lane;
    struct transfer transfer;
    enum amend_result result;
    struct error why, leftovers;
};

void amend_start(struct amendment *amendment, struct store_session *session);
