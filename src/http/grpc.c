#include "http/grpc.h"

#include "base/text.h"

#define STATUS_NAME SLICE("grpc-status")
#define PUSHBACK_NAME SLICE("grpc-retry-pushback-ms")

bool grpc_is_call(const struct headers *headers)
{
    struct slice type = headers_media_type(headers), grpc = SLICE("application/grpc");
    return slice_equal_nocase(slice_first(type, grpc.size), grpc) &&
           (type.size == grpc.size || type.data[grpc.size] == '+');
}

bool grpc_owns_header(const struct header *line)
{
    return slice_matches(line->name, SLICE("grpc-*"));
}

bool grpc_is_timeout(const struct header *line)
{
    return slice_equal_nocase(line->name, SLICE("grpc-timeout"));
}

/* Negative unless there is exactly one such line, with digits alone. */
static int64_t read_number(const struct headers *lines, struct slice name)
{
    int64_t number = -1;
    for (size_t i = 0; i < lines->count; i++)
        if (slice_equal_nocase(lines->lines[i].name, name) &&
            (number >= 0 || !slice_to_number(lines->lines[i].value, &number)))
            return -1;
    return number;
}

enum grpc_status grpc_read_status(const struct headers *lines)
{
    int64_t number = read_number(lines, STATUS_NAME);
    return number > GRPC_UNAUTHENTICATED ? GRPC_UNKNOWN : (enum grpc_status)number;
}

bool grpc_as_http(const struct response *response, bool has_message, struct response *equivalent,
                  struct arena *arena)
{
    /* As in google.rpc.Code, but a cancelled handler may go on, and a server also says
     * RESOURCE_EXHAUSTED of a response that is too large to send. */
    static const int statuses[] = {
        [GRPC_OK] = 200,
        [GRPC_CANCELLED] = 504,
        [GRPC_UNKNOWN] = 500,
        [GRPC_INVALID_ARGUMENT] = 400,
        [GRPC_DEADLINE_EXCEEDED] = 504,
        [GRPC_NOT_FOUND] = 404,
        [GRPC_ALREADY_EXISTS] = 409,
        [GRPC_PERMISSION_DENIED] = 403,
        [GRPC_RESOURCE_EXHAUSTED] = 500,
        [GRPC_FAILED_PRECONDITION] = 400,
        [GRPC_ABORTED] = 409,
        [GRPC_OUT_OF_RANGE] = 400,
        [GRPC_UNIMPLEMENTED] = 501,
        [GRPC_INTERNAL] = 500,
        [GRPC_UNAVAILABLE] = 503,
        [GRPC_DATA_LOSS] = 500,
        [GRPC_UNAUTHENTICATED] = 401,
    };
    const struct headers *last =
        has_message || response->trailers.count ? &response->trailers : &response->headers;
    enum grpc_status status = grpc_read_status(last);
    if (status == GRPC_NO_STATUS)
        return false;

    *equivalent = (struct response){.status = statuses[status]};
    for (size_t i = 0; i < response->headers.count; i++)
        headers_append(&equivalent->headers, arena, response->headers.lines[i]);
    for (size_t i = 0; i < response->trailers.count; i++)
        headers_append(&equivalent->headers, arena, response->trailers.lines[i]);
    if (read_number(last, PUSHBACK_NAME) >= 0) {
        headers_add(&equivalent->headers, arena, SLICE("Retry-After"), SLICE("0"));
        if (status == GRPC_RESOURCE_EXHAUSTED)
            equivalent->status = 429;
    }
    return true;
}

static bool tells_status(const struct header *line)
{
    return slice_matches(line->name, SLICE("grpc-status*")) ||
           slice_equal_nocase(line->name, SLICE("grpc-message"));
}

void grpc_move_status_to_trailers(struct headers *headers, struct headers *trailers,
                                  struct arena *arena)
{
    for (size_t i = 0; i < headers->count; i++)
        if (tells_status(&headers->lines[i]))
            headers_append(trailers, arena, headers->lines[i]);
    headers_remove_if(headers, tells_status);
}

static enum grpc_status status_for(const struct problem *problem)
{
    if (problem->retry != RETRY_NEVER)
        return GRPC_UNAVAILABLE;
    switch (problem->status) {
    case 400:
        return GRPC_INVALID_ARGUMENT;
    case 410:
        return GRPC_ALREADY_EXISTS;
    case 413:
        return GRPC_RESOURCE_EXHAUSTED;
    case 422:
        return GRPC_FAILED_PRECONDITION;
    default:
        return GRPC_UNKNOWN;
    }
}

static struct slice percent_encode(struct slice text, struct arena *arena)
{
    char *start = arena_alloc(arena, 3 * text.size), *end = start;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte < ' ' || byte > '~' || byte == '%')
            end = text_write_escape(end, (uint8_t)byte);
        else
            *end++ = byte;
    }
    return (struct slice){start, (size_t)(end - start)};
}

void grpc_render_problem(const struct problem *problem, const struct problem_facts *facts,
                         struct response *response, struct arena *arena)
{
    enum grpc_status status = status_for(problem);
    struct headers *lines = &response->headers;
    *response = (struct response){.status = 200};
    headers_add(lines, arena, SLICE("Content-Type"), SLICE("application/grpc"));
    headers_add(lines, arena, STATUS_NAME,
                text_number((uint64_t)status, arena_alloc(arena, TEXT_NUMBER_SIZE)));
    headers_add(lines, arena, SLICE("grpc-message"),
                percent_encode(slice_of(problem->detail), arena));
    headers_add(lines, arena, SLICE("idempotency-code"), slice_of(problem->code));
    if (facts && facts->request_id.size)
        headers_add(lines, arena, SLICE("idempotency-request-id"),
                    percent_encode(facts->request_id, arena));
    if (facts && facts->record_id.size)
        headers_add(lines, arena, SLICE("idempotency-id"), arena_copy(arena, facts->record_id));
    if (status == GRPC_UNAVAILABLE)
        headers_add(lines, arena, PUSHBACK_NAME, SLICE("1000"));
}
