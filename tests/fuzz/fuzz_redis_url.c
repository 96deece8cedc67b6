/* A Redis URL is refused with a cause, or names servers that can be dialled, with TLS if it says
 * so. */
#include "fuzz.h"

#include "store/redis/url.h"

static void fuzz(struct slice input, struct arena *arena)
{
    struct store_settings settings = {.url = arena_copy(arena, input).data};
    struct redis_url url;
    struct error error = {""};
    bool parsed = redis_url_parse(&url, &settings, arena, &error);
    REQUIRE(parsed == !error.text[0]);
    if (!parsed)
        return;
    REQUIRE(url.seeds.count == 1 || (url.seeds.count > 1 && url.mode != REDIS_SINGLE));
    REQUIRE(url.mode != REDIS_SENTINEL || *url.service);
    for (size_t i = 0; i < url.seeds.count; i++) {
        const struct endpoint *seed = &url.seeds.items[i];
        REQUIRE(seed->name[0] && (seed->is_unix || seed->port));
        REQUIRE(seed->tls == slice_starts_with(input, SLICE("rediss")));
    }
}
