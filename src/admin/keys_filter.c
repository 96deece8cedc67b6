#include "admin/keys_filter.h"

#include "admin/arguments.h"
#include "base/clock.h"
#include "config/router.h"
#include "config/value.h"
#include "http/path.h"

#include <sys/param.h>

static bool read_status(struct keys_filter *filter, struct slice text, struct error *error)
{
    if (!text.data)
        return true;
    bool is_class = slice_matches(text, SLICE("*xx"));
    int width = is_class ? 100 : 1;
    int64_t number;
    if (text.size != 3 || !slice_to_number(slice_first(text, is_class ? 1 : 3), &number) ||
        number * width < 100)
        return error_set(error, "--status takes a status such as 500, or a class such as 5xx");
    filter->lowest_status = (int)number * width;
    filter->highest_status = filter->lowest_status + width - 1;
    return true;
}

static bool read_since(struct keys_filter *filter, struct slice text, struct error *error)
{
    int64_t age_ms;
    if (!text.data)
        return true;
    if (!value_read_duration(text, &age_ms))
        return error_set(error, "--since takes a duration such as 30s, 15m, 12h or 7d");
    filter->since_ms = MAX(clock_wall_ms() - age_ms, 1);
    return true;
}

static bool read_path(struct keys_filter *filter, struct slice text, struct arena *arena,
                      struct error *error)
{
    if (!text.data)
        return true;
    struct slice pattern = arena_copy(arena, text);
    if (!value_read_path_pattern(arena, &pattern, error))
        return error_set(error, "--path: %s", error->text);
    filter->paths = router_new();
    router_add(filter->paths, SLICE(""), pattern, 0);
    return true;
}

bool keys_filter_init(struct keys_filter *filter, struct admin_call *call, struct error *error)
{
    *filter = (struct keys_filter){.state = admin_call_option(call, "state"),
                                   .request_id = admin_call_option(call, "request-id")};
    if (filter->state.data && !view_is_state(filter->state))
        return error_set(error, "--state takes running, done, in_doubt, unknown or unreadable");
    if (filter->request_id.data && !filter->request_id.size)
        return error_set(error, "--request-id needs a value");
    return read_status(filter, admin_call_option(call, "status"), error) &&
           read_since(filter, admin_call_option(call, "since"), error) &&
           arguments_attempt(call, &filter->attempt, error) &&
           read_path(filter, admin_call_option(call, "path"), &call->arena, error);
}

void keys_filter_free(struct keys_filter *filter)
{
    if (filter->paths)
        router_free(filter->paths);
}

bool keys_filter_matches(const struct keys_filter *filter, const struct view *view,
                         struct arena *arena)
{
    const struct record *record = &view->record;
    if (filter->state.data && !view_has_state(view, filter->state))
        return false;
    if (filter->lowest_status &&
        (record->status < filter->lowest_status || record->status > filter->highest_status))
        return false;
    if (filter->since_ms && record->created_ms < filter->since_ms)
        return false;
    if (filter->request_id.data && !slice_equal(record->request_id, filter->request_id))
        return false;
    if (filter->attempt && !(view->readable && token_equal(&record->attempt, filter->attempt)))
        return false;
    return !filter->paths ||
           (view->readable && router_find(filter->paths, SLICE(""),
                                          path_normalize(record->path, arena)) != ROUTER_NONE);
}
