#include "unit.h"

#include <signal.h>
#include <stdlib.h>

uint32_t unit_random(uint64_t *state, uint32_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(((*state >> 32) * bound) >> 32);
}

void assert_slice(struct slice actual, const char *expected)
{
    ck_assert_msg(slice_equal(actual, slice_of(expected)), "\"%.*s\" is not \"%s\"",
                  SLICE_ARGS(actual), expected);
}

TCase *unit_case(Suite *suite, const char *name)
{
    TCase *cases = tcase_create(name);
    tcase_set_timeout(cases, 120);
    suite_add_tcase(suite, cases);
    return cases;
}

Suite *unit_suite_of(const char *name, const TTest *const *tests)
{
    Suite *suite = suite_create(name);
    TCase *cases = unit_case(suite, name);
    for (; *tests; tests++)
        tcase_add_test(cases, *tests);
    return suite;
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    SRunner *runner = srunner_create(unit_suite());
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
