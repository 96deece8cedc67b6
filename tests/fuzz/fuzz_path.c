/* A normal path stays as it is, has no empty or dot segment, and is reached from other spellings.
 */
#include "fuzz.h"

#include "http/path.h"

static void fuzz(struct slice input, struct arena *arena)
{
    REQUIRE(path_normalize(input, arena).size > 0);
    struct slice normal = path_normalize(fuzz_join(SLICE("/"), input, SLICE(""), arena), arena);
    REQUIRE(normal.data[0] == '/' && (normal.size == 1 || normal.data[normal.size - 1] != '/'));
    REQUIRE(slice_equal(path_normalize(normal, arena), normal));
    for (struct slice rest = slice_after(normal, 1); rest.size;) {
        struct slice segment = slice_cut(&rest, '/');
        REQUIRE(!slice_starts_with(SLICE(".."), segment));
    }
    struct slice roundabout = fuzz_join(SLICE("//%61/%2e./"), input, SLICE("/./"), arena);
    REQUIRE(slice_equal(path_normalize(roundabout, arena), normal));
}
