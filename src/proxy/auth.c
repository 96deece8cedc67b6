#include "base/memo.h"
#include "base/metrics.h"
#include "http/redirect.h"
#include "identity/user.h"
#include "proxy/refusal.h"
#include "proxy/reply.h"

enum {
    LARGEST_BODY = 256 * 1024
};

MEMO(users);

void auth_recall(struct exchange *exchange)
{
    const struct route *route = exchange->route;
    struct auth *auth = &exchange->auth;
    /* A reload that changes any of these asks afresh. */
    struct slice context[] = {slice_of(route->name), route->auth_url.authority,
                              route->auth_url.target, slice_of(route->identity.auth_user.text)};
    struct identity_input input = {.request = &exchange->request,
                                   .peer_is_trusted = exchange_trusts_peer(exchange)};
    auth->question =
        user_question_digest(&route->identity, &input, (struct slices){context, COUNT_OF(context)});
    auth->has_user =
        route->auth_cache_ms && memo_get(&users, auth->question.bytes, auth->user.bytes);
    if (auth->has_user) {
        metric_add(METRIC_AUTH_CACHED, 1);
        exchange->report.auth = "cached";
    }
}

static void accept_user(struct exchange *exchange, const struct sha256 *user)
{
    metric_add(METRIC_AUTH_ACCEPTED, 1);
    exchange->report.auth = "accepted";
    exchange->auth.user = *user;
    exchange->auth.has_user = true;
    identify_begin(exchange);
}

static void refuse_unanswered(struct exchange *exchange, const char *cause)
{
    metric_add(METRIC_AUTH_UNAVAILABLE, 1);
    exchange->report.auth = "unavailable";
    report_cause(exchange, cause);
    refuse(exchange, REFUSAL_AUTH_UNAVAILABLE);
}

static void conclude(struct exchange *exchange, const struct sha256 *user,
                     const struct error *error)
{
    if (user)
        accept_user(exchange, user);
    else
        refuse_unanswered(exchange, error->text);
}

static void relay_refusal(struct exchange *exchange)
{
    struct question *question = &exchange->question;
    metric_add(METRIC_AUTH_REFUSED, 1);
    exchange->report.auth = "refused";
    if (question->too_large)
        headers_remove_if(&question->response.headers, header_describes_coded_bytes);
    reply_whole(exchange, &question->response, buffer_slice(&question->body));
    exchange_end(exchange);
}

static bool read_user(const struct exchange *exchange, struct sha256 *user, struct error *error)
{
    const struct question *question = &exchange->question;
    if (question->response.status >= 300)
        return error_set(error, "it answered %d", question->response.status);
    if (question->too_large)
        return error_set(error, "its answer is over 256 KiB");
    return user_from_response(&exchange->route->identity, &question->response,
                              buffer_slice(&question->body), user, error);
}

static struct exchange *take_follower(struct exchange *exchange)
{
    struct list *link = exchange->auth.is_asker ? list_shift(&exchange->auth.followers) : nullptr;
    return link ? CONTAINER_OF(link, struct exchange, auth.link) : nullptr;
}

/* A client that followed this would take the answer of `auth_url` for its own request's. */
static bool corrects_the_url(const struct exchange *exchange)
{
    struct request question = exchange->request;
    question.query = exchange->route->auth_url.target;
    question.path = slice_cut(&question.query, '?');
    return redirect_is_to_self(&question, &exchange->question.response);
}

static void on_answer(struct exchange *exchange, const char *failure)
{
    int status = exchange->question.response.status;
    list_remove(&exchange->auth.link);
    if (!failure && corrects_the_url(exchange))
        failure = "it redirects to itself, so give it exactly";
    /* A refusal is never shared: it may hand its client a session. */
    if (!failure && (status / 100 == 3 || status == 401 || status == 403)) {
        relay_refusal(exchange);
        return;
    }

    struct sha256 user;
    struct error error;
    bool found = failure ? error_set(&error, "%s", failure) : read_user(exchange, &user, &error);
    question_free(&exchange->question);
    if (found && exchange->route->auth_cache_ms)
        memo_add(&users, exchange->auth.question.bytes, user.bytes, exchange->route->auth_cache_ms);
    if (!found)
        error_set(&error, "auth_url failed: %s", error.text);

    for (struct exchange *follower; (follower = take_follower(exchange));)
        conclude(follower, found ? &user : nullptr, &error);
    conclude(exchange, found ? &user : nullptr, &error);
}

static void ask(struct exchange *exchange)
{
    question_ask(exchange, &(struct question_plan){.url = &exchange->route->auth_url,
                                                   .method = SLICE("GET"),
                                                   .reads_body = true,
                                                   .largest_body = LARGEST_BODY,
                                                   .on_done = on_answer});
}

void auth_begin(struct exchange *exchange)
{
    struct auth *auth = &exchange->auth;
    struct list *bucket = &exchange->exchanges->askers.buckets[auth->question.bytes[0]];
    exchange_move(exchange, STEP_AUTH);
    if (!list_linked(bucket))
        list_init(bucket);
    LIST_EACH(link, bucket) {
        struct auth *other = CONTAINER_OF(link, struct auth, link);
        if (memcmp(&other->question, &auth->question, sizeof auth->question) == 0) {
            list_append(&other->followers, &auth->link);
            return;
        }
    }
    auth->is_asker = true;
    list_init(&auth->followers);
    list_append(bucket, &auth->link);
    ask(exchange);
}

void auth_stop(struct exchange *exchange)
{
    list_remove(&exchange->auth.link);
    for (struct exchange *follower; (follower = take_follower(exchange));)
        ask(follower);
}
