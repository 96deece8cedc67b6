#include "sample.h"

#include "http/path.h"

#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_CALLER "host, headers, tls:client"

static struct slice text_or(const char *text, const char *fallback)
{
    return slice_of(text ? text : fallback);
}

static void require(bool condition, const struct error *error)
{
    if (!condition) {
        fprintf(stderr, "bad sample: %s\n", error->text);
        abort();
    }
}

static struct selectors parse(enum selector_use use, struct slice text, struct arena *arena)
{
    struct selectors selectors;
    struct error error;
    require(selectors_parse(&selectors, use, text, arena, &error), &error);
    return selectors;
}

static void add_lines(struct built_sample *built, struct slice lines)
{
    while (lines.size) {
        struct slice value = slice_cut(&lines, '\n'), name = slice_cut(&value, ':');
        headers_add(&built->request.headers, &built->arena, name, slice_trim(value));
    }
}

void sample_build(struct built_sample *built, struct sample sample)
{
    *built = (struct built_sample){};
    struct arena *arena = &built->arena;
    built->rules = (struct identity_rules){
        .key = parse(SELECT_KEY, text_or(sample.key, "header:Idempotency-Key"), arena),
        .scope = parse(SELECT_SCOPE, text_or(sample.scope, "endpoint"), arena),
        .caller = parse(SELECT_CALLER, text_or(sample.caller, DEFAULT_CALLER), arena),
        .caller_ignore = parse(SELECT_CALLER_IGNORED, text_or(sample.caller_ignore, ""), arena),
        .fingerprint = parse(SELECT_FINGERPRINT, text_or(sample.fingerprint, "request"), arena),
        .fingerprint_ignore = parse(SELECT_IGNORED, text_or(sample.ignore, ""), arena),
        .max_key_length = sample.max_key_length ? sample.max_key_length : 255,
        .secrets.items = arena_alloc(arena, COUNT_OF(sample.secrets) * sizeof(struct secret)),
    };
    for (size_t i = 0; i < COUNT_OF(sample.secrets) && sample.secrets[i]; i++)
        built->rules.secrets.items[built->rules.secrets.count++] =
            secret_from_text(slice_of(sample.secrets[i]));

    struct slice body = sample.body ? slice_of(sample.body) : sample.raw_body;
    struct request *request = &built->request;
    request->method = text_or(sample.method, "POST");
    request->query = request->target = text_or(sample.target, "/charges");
    request->path = slice_cut(&request->query, '?');
    request->authority = text_or(sample.host, "api.example");
    request->length = (int64_t)body.size;
    request->peer.has_certificate = sample.certificate;
    request->peer.certificate_digest[0] = sample.certificate;
    add_lines(built, text_or(sample.key_lines, "Idempotency-Key: k"));
    if (sample.type)
        headers_add(&request->headers, arena, SLICE("Content-Type"), slice_of(sample.type));
    add_lines(built, text_or(sample.lines, ""));
    built->input = (struct identity_input){.request = request,
                                           .normal_path = path_normalize(request->path, arena),
                                           .body = body,
                                           .max_decoded_size = 1 << 20,
                                           .peer_is_trusted = sample.trusted};
}

void sample_identify(struct built_sample *built, struct sample sample)
{
    struct error error = {"no key"};
    sample_build(built, sample);
    require(identity_compute(&built->rules, &built->input, &built->identity, &error) == KEY_FOUND,
            &error);
}

void sample_free(struct built_sample *built)
{
    identity_free(&built->identity);
    arena_free(&built->arena);
}

struct sample_result sample_judge(struct sample sample)
{
    struct built_sample built;
    struct sample_result verdict = {};
    sample_build(&built, sample);
    verdict.peeked = identity_peek(&built.rules, &built.request, &verdict.error);
    verdict.status = identity_compute(&built.rules, &built.input, &built.identity, &verdict.error);
    verdict.identity.id = built.identity.id;
    verdict.identity.caller = built.identity.digests.caller;
    memcpy(&verdict.identity.fingerprint, &built.identity.request_digest, DIGEST_SIZE);
    sample_free(&built);
    return verdict; /* NOLINT(clang-analyzer-core.StackAddressEscape): it holds no pointer */
}

const char *sample_compare(struct sample a, struct sample b)
{
    struct sample_result first = sample_judge(a), second = sample_judge(b);
    require(first.status == KEY_FOUND, &first.error);
    require(second.status == KEY_FOUND, &second.error);
    if (memcmp(&first.identity.id, &second.identity.id, STORE_ID_SIZE) != 0)
        return "I";
    bool same_fingerprint =
        memcmp(&first.identity.fingerprint, &second.identity.fingerprint, DIGEST_SIZE) == 0;
    if (memcmp(&first.identity.caller, &second.identity.caller, DIGEST_SIZE) != 0)
        return same_fingerprint ? "C" : "CF";
    return same_fingerprint ? "" : "F";
}
