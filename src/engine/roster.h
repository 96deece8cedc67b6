/* The daemons that share a store, as they keep it in the store. By it they wait for each other
 * after the store may have forgotten. docs/formats.md gives the layout. No I/O. */
#pragma once

#include "store/servers.h"

enum {
    ROSTER_MAX_MEMBERS = 512,
    ROSTER_SWAP_PREFIX = 1 + 8 /* its mark and its stamp */
};

/* No key hashes to this. */
extern const struct store_id roster_id;

struct roster_member {
    uint64_t daemon; /* random */
    uint64_t news;   /* the sum of the servers that it has met and that have not recovered */
    bool is_busy;    /* it is writing back to those */
    int64_t wall_ms; /* when it last said so */
};

struct roster {
    uint64_t stamp;                         /* random, and new with each write */
    uint64_t birth;                         /* random, and new when it is made from nothing */
    uint64_t servers[STORE_RECENT_SERVERS]; /* those that have recovered, the oldest first */
    size_t server_count;
    struct roster_member members[ROSTER_MAX_MEMBERS];
    size_t member_count;
};

void roster_encode(const struct roster *roster, struct buffer *out);

/* Takes what is there: a roster that is damaged or missing is an empty one. */
void roster_decode(struct roster *roster, struct slice value);

bool roster_has_server(const struct roster *roster, uint64_t server);
void roster_add_server(struct roster *roster, uint64_t server);

/* Null if it is not there. */
struct roster_member *roster_find(struct roster *roster, uint64_t daemon);

/* Adds it unless the roster is full, or replaces that daemon's entry. */
void roster_put(struct roster *roster, const struct roster_member *member);

void roster_remove_silent(struct roster *roster, int64_t since_wall_ms);
