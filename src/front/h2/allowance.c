#include "front/h2/allowance.h"

#include "base/clock.h"

#include <sys/param.h>

enum {
    FRAME_BURST = 4000,
    FRAMES_PER_SECOND = 100,
    FRAMES_PER_MESSAGE_FRAME = 4,
    BYTES_PER_FRAME = 256, /* some clients update their windows after every small read */

    /* Below the 1000 and 33 a second of a patched nghttp2, whose own GOAWAY would disown requests
     * that have been forwarded. */
    RESET_BURST = 500,
    RESET_OVERDRAFT = 256,
    RESETS_PER_SECOND = 30
};

static void give_back(int64_t *used, int64_t amount)
{
    *used = MAX(*used - amount, 0);
}

static void refill(struct allowance *allowance)
{
    int64_t seconds = (clock_ms() - allowance->refilled_ms) / 1000;
    allowance->refilled_ms += seconds * 1000;
    give_back(&allowance->frames_used, seconds * FRAMES_PER_SECOND);
    give_back(&allowance->resets_used, seconds * RESETS_PER_SECOND);
}

void allowance_earn(struct allowance *allowance, const nghttp2_frame_hd *frame)
{
    if (frame->type == NGHTTP2_HEADERS || frame->type == NGHTTP2_DATA)
        give_back(&allowance->frames_used,
                  FRAMES_PER_MESSAGE_FRAME + (int64_t)frame->length / BYTES_PER_FRAME);
}

bool allowance_take_frame(struct allowance *allowance, const nghttp2_frame_hd *frame)
{
    if (frame->type == NGHTTP2_DATA && frame->length) {
        give_back(&allowance->frames_used, 1); /* a ping may follow each message */
        return true;
    }
    refill(allowance);
    return ++allowance->frames_used <= FRAME_BURST;
}

enum allowance_verdict allowance_take_reset(struct allowance *allowance)
{
    refill(allowance);
    if (++allowance->resets_used <= RESET_BURST)
        return ALLOWANCE_LEFT;
    return allowance->resets_used <= RESET_BURST + RESET_OVERDRAFT ? ALLOWANCE_SPENT
                                                                   : ALLOWANCE_OVERDRAWN;
}
