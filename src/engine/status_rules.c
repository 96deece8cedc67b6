#include "engine/status_rules.h"

#include "http/grpc.h"
#include "http/redirect.h"

static bool has_header(const struct headers *headers, struct slice name)
{
    for (size_t i = 0; i < headers->count; i++)
        if (slice_equal_nocase(headers->lines[i].name, name))
            return true;
    return false;
}

static bool rule_matches(const struct status_rule *rule, const struct response *response)
{
    return response->status >= rule->first && response->status <= rule->last &&
           (!rule->header.size || has_header(&response->headers, rule->header));
}

bool status_list_matches(const struct status_list *list, const struct request *request,
                         const struct response *response)
{
    for (size_t i = 0; i < list->count; i++)
        if (rule_matches(&list->rules[i], response))
            return true;
    return list->has_self_redirect && redirect_is_to_self(request, response);
}

static bool says(const struct response *response, struct slice word)
{
    return headers_have_token(&response->headers, HEADER_IDEMPOTENCY_RECORD, word);
}

enum settlement response_own_word(const struct response *response)
{
    /* Of two contradicting words, the one that cannot run anything twice counts. */
    if (says(response, SLICE("keep")))
        return SETTLEMENT_KEEP;
    return says(response, SLICE("release")) ? SETTLEMENT_RELEASE : SETTLEMENT_UNKNOWN;
}

static struct judgement judge(const struct policy *policy, const struct request *request,
                              const struct response *response, bool status_may_release)
{
    enum settlement own_word = response_own_word(response);
    if (own_word != SETTLEMENT_UNKNOWN)
        return (struct judgement){.settlement = own_word};
    if (status_list_matches(&policy->unknown_statuses, request, response))
        return (struct judgement){.settlement = SETTLEMENT_UNKNOWN};
    if (status_may_release && status_list_matches(&policy->release_statuses, request, response))
        return (struct judgement){.settlement = SETTLEMENT_RELEASE};
    return (struct judgement){SETTLEMENT_KEEP, response->status == 408 || response->status >= 500};
}

struct judgement judge_response(const struct policy *policy, const struct request *request,
                                const struct response *response)
{
    return judge(policy, request, response, true);
}

struct judgement judge_grpc_response(const struct policy *policy, const struct request *request,
                                     const struct response *response, bool has_message)
{
    uint64_t memory[128];
    struct arena arena;
    arena_init(&arena, memory, sizeof memory);
    struct response equivalent;
    struct judgement judgement = {.settlement = SETTLEMENT_UNKNOWN};
    if (grpc_as_http(response, has_message, &equivalent, &arena))
        judgement = judge(policy, request, &equivalent, !has_message); /* the handler has run */
    else if (response->status >= 300) /* from a gateway that does not speak gRPC */
        judgement = judge_response(policy, request, response);
    arena_free(&arena);
    return judgement;
}
