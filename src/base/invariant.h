/* Checks of the program's own logic, which stay on in every build: a crash cannot break the
 * promise, while going on in a state that nobody planned for might. */
#pragma once

/* The rest is a printf format with its arguments, which says what broke. */
#define INVARIANT(condition, ...) \
    (__builtin_expect(!(condition), 0) ? invariant_fail(__FILE__, __LINE__, __VA_ARGS__) : (void)0)

[[noreturn, gnu::cold, gnu::format(printf, 3, 4)]] void invariant_fail(const char *file, int line,
                                                                       const char *format, ...);
