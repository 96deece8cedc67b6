#include "admin/keys_line.h"

#include "base/memory.h"
#include "http/headers.h"
#include "identity/json.h"
#include "identity/json_scanner.h"

enum member {
    MEMBER_ID,
    MEMBER_ATTEMPT,
    MEMBER_STATUS,
    MEMBER_HEADERS,
    MEMBER_BODY,
    MEMBER_RESPONSE,
    MEMBER_COUNT
};

static bool take_string(struct json_scanner *scanner, struct slice *text)
{
    struct slice canonical;
    struct error ignored;
    return json_scan_mark(scanner, '"') && json_scan_string(scanner, &canonical) &&
           json_to_text(canonical, 0, text, scanner->arena, &ignored);
}

static bool read_string(struct slice value, struct slice *text, struct arena *arena)
{
    if (!value.size)
        return false;
    struct json_scanner scanner = json_scanner_of(value, arena);
    return take_string(&scanner, text);
}

static bool take_header(struct json_scanner *scanner, bool is_member, struct slice *header)
{
    struct slice name, value;
    if (!(is_member || json_scan_mark(scanner, '[')) || !take_string(scanner, &name) ||
        !http_is_token(name) || !json_scan_mark(scanner, is_member ? ':' : ',') ||
        !take_string(scanner, &value) || !(is_member || json_scan_mark(scanner, ']')))
        return false;
    struct buffer joined = {};
    buffer_printf(&joined, "%.*s: ", SLICE_ARGS(name));
    buffer_add(&joined, value);
    *header = arena_take(scanner->arena, &joined);
    return true;
}

/* An object, or pairs as `keys show --json` prints them. `value` is valid JSON. */
static bool read_headers(struct slice value, struct slices *headers, struct arena *arena)
{
    struct json_scanner scanner = json_scanner_of(value, arena);
    bool is_object = json_scan_mark(&scanner, '{');
    if (!is_object && !json_scan_mark(&scanner, '['))
        return false;
    headers->items = arena_alloc(arena, value.size / strlen("\"a\":\"\"") * sizeof(struct slice));
    for (; !json_scan_mark(&scanner, is_object ? '}' : ']'); json_scan_mark(&scanner, ',')) {
        struct slice header;
        if (!take_header(&scanner, is_object, &header))
            return false;
        headers->items[headers->count++] = header;
    }
    return true;
}

static bool read_response(struct keys_line *line, const struct slice values[MEMBER_COUNT],
                          struct arena *arena, struct error *error)
{
    if (!read_string(values[MEMBER_STATUS], &line->status, arena))
        line->status = values[MEMBER_STATUS];
    if (values[MEMBER_HEADERS].size && !read_headers(values[MEMBER_HEADERS], &line->headers, arena))
        return error_set(error,
                         "\"headers\" must be {\"Name\": \"value\"} or [[\"Name\", \"value\"]]");
    line->body = values[MEMBER_BODY];
    return !slice_starts_with(line->body, SLICE("\"")) ||
           read_string(values[MEMBER_BODY], &line->body, arena) ||
           error_set(error, "\"body\" holds half of a surrogate pair");
}

bool keys_line_read(struct keys_line *line, struct slice text, bool with_response,
                    struct arena *arena, struct error *error)
{
    struct slice names[MEMBER_COUNT] = {SLICE("id"),      SLICE("attempt"), SLICE("status"),
                                        SLICE("headers"), SLICE("body"),    SLICE("response")};
    struct json_probe probes[MEMBER_COUNT];
    for (enum member member = 0; member < MEMBER_COUNT; member++)
        probes[member] = (struct json_probe){.steps = {&names[member], 1}};
    struct slice canonical, values[MEMBER_COUNT] = {};
    if (!json_read(text, (struct json_probes){probes, MEMBER_COUNT}, &canonical, arena, error))
        return error_set(error, "not one JSON object, as from `keys list --json` or `jq -c`: %s",
                         error->text);
    for (enum member member = 0; member < MEMBER_COUNT; member++) {
        if (probes[member].ambiguous)
            return error_set(error, "\"%s\" is given twice", names[member].data);
        if (probes[member].value.size && !slice_equal(probes[member].value, SLICE("null")))
            values[member] = probes[member].value;
    }

    *line = (struct keys_line){.is_only_listed =
                                   values[MEMBER_RESPONSE].size && !values[MEMBER_BODY].size};
    if (!read_string(values[MEMBER_ID], &line->id, arena) ||
        !read_string(values[MEMBER_ATTEMPT], &line->attempt, arena))
        return error_set(error, "it needs the strings \"id\" and \"attempt\"");
    return !with_response || read_response(line, values, arena, error);
}
