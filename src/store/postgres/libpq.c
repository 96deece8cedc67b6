#include "store/postgres/libpq.h"

#include <dlfcn.h>
#include <pthread.h>

struct libpq libpq;
static struct error failure;

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        error_set(&failure, "%s", dlerror());
    return function;
}

static void load(void)
{
    void *library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        error_set(&failure, "%s", dlerror());
        return;
    }
#define FIND(name) libpq.name = find(library, #name);
    LIBPQ_FUNCTIONS(FIND)
#undef FIND
}

bool libpq_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return !failure.text[0] ||
           error_set(error, "a PostgreSQL store needs libpq 14 or later: %s", failure.text);
}
