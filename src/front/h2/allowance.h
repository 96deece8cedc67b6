/* Bounds what a client may send that serves no request: resets, and frames such as PING and
 * SETTINGS. Both are allowed in bursts, and come back with time. */
#pragma once

#include <nghttp2/nghttp2.h>

/* Zeroed, it is whole. */
struct allowance {
    int64_t frames_used, resets_used;
    int64_t refilled_ms;
};

enum allowance_verdict {
    ALLOWANCE_LEFT,
    ALLOWANCE_SPENT,    /* ask the client to move to a new connection */
    ALLOWANCE_OVERDRAWN /* take no more requests */
};

/* For each frame that comes. False if that is one too many. */
bool allowance_take_frame(struct allowance *allowance, const nghttp2_frame_hd *frame);

/* For each frame that leaves: a response calls for window updates, and gRPC answers with pings. */
void allowance_earn(struct allowance *allowance, const nghttp2_frame_hd *frame);

enum allowance_verdict allowance_take_reset(struct allowance *allowance);
