#include "http/date.h"

#include <event2/util.h>
#include <time.h>

bool date_is_missing(const struct headers *headers)
{
    const struct header *date = headers_find(headers, HEADER_DATE);
    return !date || !header_is_forwarded(date);
}

const char *date_now(void)
{
    static thread_local time_t cached_second;
    static thread_local char date[32];
    time_t now = time(nullptr);
    if (now != cached_second) {
        cached_second = now;
        evutil_date_rfc1123(date, sizeof date, nullptr);
    }
    return date;
}
