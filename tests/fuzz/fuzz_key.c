/* A key is sound or refused; both of its spellings, and what an operator types, give one id. */
#include "fuzz.h"

#include "identity/sample.h"
#include "identity/sf_string.h"

static enum key_status id_for(struct slice value, struct store_id *id)
{
    struct built_sample built;
    struct identity identity = {};
    struct error error = {""};
    sample_build(&built, WITH(.key_lines = "", .caller = "none", .max_key_length = 64));
    headers_add(&built.request.headers, &built.arena, SLICE("Idempotency-Key"), value);

    enum key_status status = identity_compute(&built.rules, &built.input, &identity, &error);
    REQUIRE(status == (error.text[0] ? KEY_INVALID : KEY_FOUND));
    REQUIRE(status == identity_peek(&built.rules, &built.request, &error));
    bool given =
        identity_id_for_key(&built.rules, &built.input, (struct slices){&value, 1}, id, &error);
    REQUIRE(given == (status == KEY_FOUND));
    REQUIRE(!given || memcmp(id, &identity.id, sizeof *id) == 0);
    identity_free(&identity);
    sample_free(&built);
    return status;
}

static void fuzz(struct slice input, struct arena *arena)
{
    struct store_id id, quoted_id;
    struct error error;
    if (id_for(input, &id) != KEY_FOUND)
        return;
    struct slice key = input;
    REQUIRE(input.data[0] != '"' || sf_string_parse(input, &key, arena, &error));
    REQUIRE(key.size >= 1 && key.size <= 64);

    bool is_ascii = true;
    struct buffer escaped = {};
    for (size_t i = 0; i < key.size; i++) {
        REQUIRE((uint8_t)key.data[i] >= ' ' && key.data[i] != 0x7f);
        is_ascii = is_ascii && (uint8_t)key.data[i] < 0x80;
        if (key.data[i] == '"' || key.data[i] == '\\')
            buffer_add_byte(&escaped, '\\');
        buffer_add_byte(&escaped, key.data[i]);
    }
    struct slice quoted =
        fuzz_join(SLICE("\""), fuzz_keep(&escaped, arena), SLICE("\";v=1"), arena);
    REQUIRE((id_for(quoted, &quoted_id) == KEY_FOUND) == is_ascii);
    REQUIRE(!is_ascii || memcmp(&id, &quoted_id, sizeof id) == 0);
}
