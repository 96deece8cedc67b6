/* In a body that is read, the boundary does not count and every byte of content does. */
#include "fuzz.h"

#include "identity/form.h"
#include "identity/sample.h"

#define TYPE "multipart/form-data; boundary=Bx"

static bool are_same(struct slice original, const char *type, struct slice body)
{
    return !*sample_compare(WITH(.type = TYPE, .raw_body = original),
                            WITH(.type = type, .raw_body = body));
}

static void check_parts(const struct form *form, struct slice body, struct arena *arena)
{
    for (size_t i = 0; i < form->fields.count && i < 4; i++) {
        struct slice content = form_value(form, i);
        REQUIRE(content.data > body.data && content.data + content.size < body.data + body.size);
        size_t end = (size_t)(content.data - body.data) + content.size;
        struct slice longer =
            fuzz_join(slice_first(body, end), SLICE("!"), slice_after(body, end), arena);
        REQUIRE(!are_same(body, TYPE, longer));
    }
    if (memmem(body.data, body.size, "--By", 4))
        return;
    char *renamed = (char *)arena_copy(arena, body).data;
    for (char *at; (at = memmem(renamed, body.size, "--Bx", 4));)
        at[3] = 'y';
    REQUIRE(
        are_same(body, "multipart/form-data; boundary=\"By\"", (struct slice){renamed, body.size}));
}

static void fuzz(struct slice input, struct arena *arena)
{
    struct form form;
    struct error error;
    if (form_read_multipart(&form, SLICE(TYPE), input, nullptr, arena, &error))
        check_parts(&form, input, arena);
    form_free(&form);

    /* The input as the Content-Type: only one that names the boundary can read the body. */
    if (form_read_multipart(&form, input, SLICE(FIELD("a", "1") END), nullptr, arena, &error))
        REQUIRE(fuzz_holds(input, 'B') && form.fields.count == 1);
    form_free(&form);
}
