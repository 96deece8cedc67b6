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
    static _Thread_local time_t cached_second;
    static _Thread_local char date[32];
    time_t now = time(NULL);
    if (now != cached_second) {
        cached_second = now;
        evutil_date_rfc1123(date, sizeof date, NULL);
    }
    return date;
}
