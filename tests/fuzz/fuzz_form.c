/* A form that is written out again, escaped in full and in another order, is the same form. */
#include "fuzz.h"

#include "base/text.h"
#include "identity/form.h"
#include "identity/sample.h"

static void add_escaped(struct buffer *out, struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        buffer_add_byte(out, '%');
        buffer_add(out, text_hex((const uint8_t *)&text.data[i], 1, (char[2]){}));
    }
}

static const char *compare(struct slice a, struct slice b)
{
    return sample_compare(WITH(.type = FORM, .raw_body = a), WITH(.type = FORM, .raw_body = b));
}

static void fuzz(struct slice input, struct arena *arena)
{
    struct form form;
    struct error error;
    REQUIRE(form_read_urlencoded(&form, input, arena, &error));

    struct buffer out = {};
    for (size_t i = 0; i < form.fields.count; i++) {
        add_escaped(&out, form_name(&form, i));
        if (form.fields.items[i].size > form.fields.items[i].name_size)
            buffer_add_byte(&out, '=');
        add_escaped(&out, form_value(&form, i));
        buffer_add_byte(&out, '&');
    }
    struct slice respelled = fuzz_keep(&out, arena);
    REQUIRE(!*compare(input, respelled) == !form.bad_escape);
    REQUIRE(*compare(input, fuzz_join(input, SLICE("x"), SLICE(""), arena)));
    form_free(&form);
}
