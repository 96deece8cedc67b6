#include "http/headers.h"
#include "unit.h"

START_TEST(a_control_character_is_found_anywhere_in_a_value_and_not_beside_it)
{
    for (size_t size = 0; size <= 50; size++) {
        for (size_t at = 0; at < size + 2; at++) {
            char text[52];
            memset(text, 'x', sizeof text);
            bool is_inside = at > 0 && at <= size, all_agree = true;
            for (int byte = 0; byte < 256; byte++) {
                text[at] = (char)byte;
                bool is_control = (byte < ' ' && byte != '\t') || byte == 0x7f;
                all_agree &= http_is_field_value((struct slice){text + 1, size}) !=
                             (is_inside && is_control);
            }
            ck_assert_msg(all_agree, "wrong at %zu of %zu", at, size);
        }
    }
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("headers",
                      a_control_character_is_found_anywhere_in_a_value_and_not_beside_it);
}
