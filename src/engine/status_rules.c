#include "engine/status_rules.h"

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

enum settlement decide_settlement(const struct policy *policy, const struct request *request,
                                  const struct response *response)
{
    enum settlement own_word = response_own_word(response);
    if (own_word != SETTLEMENT_UNKNOWN)
        return own_word;
    if (status_list_matches(&policy->unknown_statuses, request, response))
        return SETTLEMENT_UNKNOWN;
    if (status_list_matches(&policy->release_statuses, request, response))
        return SETTLEMENT_RELEASE;
    return SETTLEMENT_KEEP;
}

bool response_is_in_doubt(const struct response *response)
{
    return (response->status == 408 || response->status >= 500) && !says(response, SLICE("keep"));
}
