#include "admin/upstream_health.h"

static bool has_passing_address(const struct health_checks *checks, const char *upstream)
{
    for (size_t i = 0; i < checks->count; i++) {
        const struct health *health = checks->results[i];
        if (health->is_known && !health->is_failing && strcmp(health->upstream, upstream) == 0)
            return true;
    }
    return false;
}

static void describe(struct buffer *out, const struct health *health)
{
    buffer_printf(out, "[upstream%s%s] %s ", *health->upstream ? " " : "", health->upstream,
                  health->address.text);
    if (health->is_failing)
        buffer_printf(out, "fails: %s\n", health->failure.text);
    else
        buffer_add(out, health->is_known ? SLICE("passes\n") : SLICE("has yet to answer\n"));
}

void upstream_health_serve(struct admin_call *call)
{
    const struct health_checks *checks = &call->daemon->health_checks;
    bool is_well = true;
    for (size_t i = 0; i < checks->count; i++) {
        describe(&call->response_body, checks->results[i]);
        is_well = is_well && has_passing_address(checks, checks->results[i]->upstream);
    }
    if (!checks->count)
        admin_call_say(call, 200, "not checked: no upstream has a health_path");
    else if (is_well)
        admin_call_say(call, 200, "ok");
    else
        admin_call_say(call, 503, "an upstream has no address that passes");
}
