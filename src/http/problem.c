#include "http/problem.h"

#include "base/text.h"

static void add_member(struct buffer *body, const char *opening, const char *value)
{
    buffer_add(body, slice_of(opening));
    text_add_json_string(body, slice_of(value));
}

static void add_facts(struct buffer *body, const struct problem_facts *facts)
{
    if (facts->original_status) {
        buffer_add(body, SLICE(",\"original_status\":"));
        buffer_add_number(body, (uint64_t)facts->original_status);
    }
    if (facts->request_id.size) {
        buffer_add(body, SLICE(",\"request_id\":"));
        text_add_json_string(body, facts->request_id);
    }
    if (facts->record_id.size) {
        buffer_add(body, SLICE(",\"id\":"));
        text_add_json_string(body, facts->record_id);
    }
}

/* For the codes that evhttp has no name for; it fills in the rest. */
static struct slice reason_for(int status)
{
    if (status == 422)
        return SLICE("Unprocessable Content");
    return status == 431 ? SLICE("Request Header Fields Too Large") : SLICE("");
}

void problem_render(const struct problem *problem, const struct problem_facts *facts,
                    struct response *response, struct buffer *body, struct arena *arena)
{
    *response = (struct response){.status = problem->status, .reason = reason_for(problem->status)};
    headers_add(&response->headers, arena, SLICE("Content-Type"),
                SLICE("application/problem+json"));
    headers_add(&response->headers, arena, SLICE("Cache-Control"), SLICE("no-store"));
    if (problem->retry == RETRY_SOON)
        headers_add(&response->headers, arena, SLICE("Retry-After"), SLICE("1"));

    buffer_add(body, SLICE("{\"type\":\"urn:idemproxy:problem:"));
    buffer_add(body, slice_of(problem->code));
    add_member(body, "\",\"title\":", problem->title);
    buffer_add(body, SLICE(",\"status\":"));
    buffer_add_number(body, (uint64_t)problem->status);
    add_member(body, ",\"detail\":", problem->detail);
    add_member(body, ",\"code\":", problem->code);
    if (facts)
        add_facts(body, facts);
    /* Stripe's clients take a body without `error` for a success. */
    add_member(body,
               ",\"error\":{\"type\":", problem->status < 500 ? "idempotency_error" : "api_error");
    add_member(body, ",\"code\":", problem->code);
    add_member(body, ",\"message\":", problem->detail);
    buffer_add(body, SLICE("}}\n"));
}
