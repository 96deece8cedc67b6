/* A PROXY header reads the same however it is split, and whatever follows it. */
#include "fuzz.h"

#include "base/memory.h"
#include "net/proxy_header.h"

/* From memory of exactly that size, so that a read past the end is caught. */
static struct proxy_header parse_first(struct slice input, size_t size)
{
    char *copy = memory_alloc(size);
    memcpy(copy, input.data, size);
    struct proxy_header header = proxy_header_parse((struct slice){copy, size});
    free(copy);
    return header;
}

static void fuzz(struct slice input, struct arena *)
{
    struct proxy_header whole = proxy_header_parse(input);
    REQUIRE(whole.size <= input.size && whole.size <= PROXY_HEADER_MAX_SIZE);
    REQUIRE(!(whole.size && whole.fault) && (whole.size || !whole.has_source));
    REQUIRE(whole.size || whole.fault || input.size < PROXY_HEADER_MAX_SIZE);

    for (size_t size = 1; size <= input.size; size++) {
        struct proxy_header part = parse_first(input, size);
        if (!part.size && !part.fault)
            continue;
        REQUIRE(part.fault == whole.fault && part.size == whole.size);
        REQUIRE(part.fault || part.size == size);
        REQUIRE(part.has_source == whole.has_source);
        REQUIRE(memcmp(&part.source, &whole.source, sizeof part.source) == 0);
        return;
    }
    REQUIRE(!whole.size && !whole.fault);
}
