#include "engine/roster.h"

#include "engine/encoding.h"

#include <endian.h>

enum {
    MARK = 'F'
};

const struct store_id roster_id;

static void put_word(struct buffer *out, uint64_t word)
{
    word = htole64(word);
    put_bytes(out, &word, sizeof word);
}

static bool take_word(struct slice *in, uint64_t *word)
{
    bool taken = take_bytes(in, word, sizeof *word);
    *word = taken ? le64toh(*word) : 0;
    return taken;
}

void roster_encode(const struct roster *roster, struct buffer *out)
{
    buffer_add_byte(out, MARK);
    put_word(out, roster->stamp);
    put_word(out, roster->birth);
    put_number(out, (int64_t)roster->server_count);
    for (size_t i = 0; i < roster->server_count; i++)
        put_word(out, roster->servers[i]);
    for (size_t i = 0; i < roster->member_count; i++) {
        const struct roster_member *member = &roster->members[i];
        put_word(out, member->daemon);
        put_word(out, member->news);
        put_number(out, member->is_busy);
        put_number(out, member->wall_ms);
    }
}

void roster_decode(struct roster *roster, struct slice value)
{
    char mark;
    int64_t servers, is_busy;
    uint64_t server;
    roster->birth = roster->server_count = roster->member_count = 0;
    if (!take_bytes(&value, &mark, 1) || mark != MARK || !take_word(&value, &roster->stamp) ||
        !take_word(&value, &roster->birth) || !take_number(&value, &servers))
        return;
    for (; servers > 0 && take_word(&value, &server); servers--)
        roster_add_server(roster, server);
    for (struct roster_member member;
         take_word(&value, &member.daemon) && take_word(&value, &member.news) &&
         take_number(&value, &is_busy) && take_number(&value, &member.wall_ms);) {
        member.is_busy = is_busy;
        roster_put(roster, &member);
    }
}

bool roster_has_server(const struct roster *roster, uint64_t server)
{
    for (size_t i = 0; i < roster->server_count; i++)
        if (roster->servers[i] == server)
            return true;
    return false;
}

void roster_add_server(struct roster *roster, uint64_t server)
{
    if (roster_has_server(roster, server))
        return;
    if (roster->server_count == STORE_RECENT_SERVERS)
        memmove(roster->servers, roster->servers + 1, --roster->server_count * sizeof server);
    roster->servers[roster->server_count++] = server;
}

struct roster_member *roster_find(struct roster *roster, uint64_t daemon)
{
    for (size_t i = 0; i < roster->member_count; i++)
        if (roster->members[i].daemon == daemon)
            return &roster->members[i];
    return nullptr;
}

void roster_put(struct roster *roster, const struct roster_member *member)
{
    struct roster_member *place = roster_find(roster, member->daemon);
    if (!place && roster->member_count < ROSTER_MAX_MEMBERS)
        place = &roster->members[roster->member_count++];
    if (place)
        *place = *member;
}

void roster_remove_silent(struct roster *roster, int64_t since_wall_ms)
{
    size_t kept = 0;
    for (size_t i = 0; i < roster->member_count; i++)
        if (roster->members[i].wall_ms >= since_wall_ms)
            roster->members[kept++] = roster->members[i];
    roster->member_count = kept;
}
