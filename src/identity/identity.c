#include "identity/identity.h"

#include "identity/caller.h"
#include "identity/digest.h"
#include "identity/key.h"

#include <openssl/crypto.h>

/* What the selector `headers` stands for in a record of format 1. */
#define FORMAT_1_HEADERS                                                                     \
    "header:Authorization, header:Cookie, header:*Api-Key, header:*ApiKey, header:*-Token, " \
    "header:X-Auth-*, header:X-Forwarded-User, header:X-Forwarded-Client-Cert, "             \
    "header:X-Amzn-Oidc-Identity"

enum {
    SCRATCH_WORDS = 1024,  /* enough that a small request allocates nothing */
    LARGE_BODY = 16 * 1024 /* comparing this much by value costs more than a look at the store */
};

/* A view with its memory, for the stack. */
struct workspace {
    struct request_view view;
    struct arena arena;
    uint64_t scratch[SCRATCH_WORDS];
};

static struct request_view *workspace_open(struct workspace *workspace,
                                           const struct identity_rules *rules,
                                           const struct identity_input *input)
{
    arena_init(&workspace->arena, workspace->scratch, sizeof workspace->scratch);
    request_view_open(&workspace->view, rules, input, &workspace->arena);
    return &workspace->view;
}

static void workspace_close(struct workspace *workspace)
{
    request_view_close(&workspace->view);
    arena_free(&workspace->arena);
}

enum key_status identity_peek(const struct identity_rules *rules, const struct request *request,
                              struct error *error)
{
    struct workspace workspace;
    struct slices key_parts;
    struct identity_input input = {.request = request, .normal_path = SLICE("/")};
    struct request_view *view = workspace_open(&workspace, rules, &input);
    enum key_status status = key_find(view, false, &key_parts, error);
    workspace_close(&workspace);
    return status;
}

/* Without the caller's key, a copy of the store cannot be used to check a guess at the request. */
static struct digest conceal(enum hash_tag tag, const struct sha256 *caller_key,
                             const struct sha256 *request)
{
    struct hash hash;
    struct digest digest;
    hash_start_keyed(&hash, tag, caller_key);
    if (request)
        hash_add_object(&hash, request, sizeof *request);
    hash_finish(&hash, &digest, sizeof digest);
    return digest;
}

enum reading {
    READ_PLAIN,
    READ_KEYED,
    READ_BYTES /* keyed, and without reading the body */
};

static struct sha256 digest_request(const struct identity *identity, enum reading reading,
                                    const struct sha256 *caller_key)
{
    struct workspace workspace;
    struct request_view *view = workspace_open(&workspace, identity->rules, &identity->input);
    struct hash hash;
    struct sha256 bulk_key;
    hash_start_keyed(&hash, TAG_BULK_KEY, caller_key);
    hash_finish(&hash, &bulk_key, sizeof bulk_key);
    view->bulk_key = reading == READ_PLAIN ? nullptr : &bulk_key;
    if (reading == READ_BYTES)
        request_view_leave_body_unread(view);
    else
        request_view_decode_body(view);
    struct sha256 digest =
        digest_list(view, TAG_FINGERPRINT, &identity->rules->fingerprint, &identity->id);
    workspace_close(&workspace);
    return digest;
}

static void set_fingerprint(struct identity *identity, struct sha256 request_digest)
{
    identity->request_digest = request_digest;
    identity->digests.fingerprint =
        conceal(TAG_STORED_FINGERPRINT, &identity->caller_key, &request_digest);
    identity->is_partial = false;
}

static void compute_keyed_fingerprint(struct identity *identity)
{
    set_fingerprint(identity, digest_request(identity, READ_KEYED, &identity->caller_key));
}

static void compute_fingerprint(struct identity *identity, struct request_view *view)
{
    const struct selectors *fingerprint = &identity->rules->fingerprint;
    struct digests *digests = &identity->digests;
    /* What a selector has read already is not read again. */
    bool is_read = view->is_decoded || view->json_state.tried || view->form_state.tried;
    if (view->body.size < LARGE_BODY || is_read || !selectors_have(fingerprint, SELECTOR_REQUEST)) {
        set_fingerprint(identity, digest_list(view, TAG_FINGERPRINT, fingerprint, &identity->id));
        return;
    }
    digests->is_keyed = true;
    digests->has_bytes = view->format != BODY_OTHER && !view->opaque;
    if (digests->has_bytes) {
        struct sha256 bytes = digest_request(identity, READ_BYTES, &identity->caller_key);
        digests->bytes = conceal(TAG_STORED_BYTES, &identity->caller_key, &bytes);
    }
    identity->is_partial = digests->has_bytes && identity->input.may_stay_partial;
    if (!identity->is_partial)
        compute_keyed_fingerprint(identity);
}

static void compute_digests(struct identity *identity, struct request_view *view)
{
    memcpy(&identity->id, &identity->key_digest, sizeof identity->id);
    caller_read_selectors(identity, view);

    const struct secret *secret = secrets_first(&identity->rules->secrets);
    struct caller_digest caller = caller_digest(identity, secret, SLICE(""), view->arena);
    identity->caller_key = caller.key;
    identity->selectors_found |= caller.selectors_found;
    identity->fell_back = caller.fell_back;
    identity->digests.secret_id = secret->id;
    identity->digests.caller_marks = arena_copy(&identity->arena, caller.marks);
    identity->digests.caller = conceal(TAG_STORED_CALLER, &caller.key, nullptr);
    compute_fingerprint(identity, view);
}

enum key_status identity_compute(const struct identity_rules *rules,
                                 const struct identity_input *input, struct identity *identity,
                                 struct error *error)
{
    struct workspace workspace;
    struct slices key_parts;
    struct request_view *view = workspace_open(&workspace, rules, input);
    *identity = (struct identity){.rules = rules, .input = *input};
    request_view_decode_body(view);
    enum key_status status = key_find(view, true, &key_parts, error);
    if (status == KEY_FOUND && rules->has_user && !input->user)
        status = KEY_NEEDS_USER;
    if (status == KEY_FOUND && !digest_key(view, key_parts, &identity->key_digest, error))
        status = KEY_INVALID;
    if (status == KEY_FOUND)
        compute_digests(identity, view);
    workspace_close(&workspace);
    return status;
}

void identity_free(struct identity *identity)
{
    arena_free(&identity->arena);
}

/* Format 1 lists the headers that count, and takes a coded body by its bytes. */
static void compute_format_1_digests(const struct identity *identity,
                                     const struct sha256 *plain_request, struct digests *digests)
{
    const struct identity_rules *rules = identity->rules;
    struct identity_rules old_rules = *rules;
    struct workspace workspace;
    struct request_view *view = workspace_open(&workspace, &old_rules, &identity->input);
    if (selectors_have(&rules->caller, SELECTOR_HEADERS)) {
        struct buffer text = {};
        struct error none;
        buffer_printf(&text, "%s, " FORMAT_1_HEADERS, rules->caller.text);
        selectors_parse(&old_rules.caller, SELECT_CALLER, buffer_slice(&text), view->arena, &none);
        buffer_free(&text);
    }
    struct sha256 caller = digest_list(view, TAG_CALLER, &old_rules.caller, &identity->id);
    struct sha256 request =
        view->opaque ? digest_list(view, TAG_FINGERPRINT, &rules->fingerprint, &identity->id)
                     : *plain_request;
    memcpy(&digests->caller, &caller, sizeof digests->caller);
    memcpy(&digests->fingerprint, &request, sizeof digests->fingerprint);
    workspace_close(&workspace);
}

static bool digest_equal(const struct digest *a, const struct digest *b)
{
    return CRYPTO_memcmp(a, b, sizeof *a) == 0;
}

static bool reads_alike(bool is_keyed, const struct sha256 *key, const struct digests *stored,
                        const struct sha256 *stored_key)
{
    return is_keyed == stored->is_keyed &&
           (!is_keyed || !CRYPTO_memcmp(key, stored_key, sizeof *key));
}

/* The request's digest as that record would have it: under its caller's key, or plain if its body
 * was small. False if that is work for identity_complete(), which does so for one record only. */
static bool digest_as_stored(const struct identity *identity, const struct digests *stored,
                             const struct sha256 *caller_key, struct sha256 *request)
{
    const struct other_reading *other = &identity->other;
    if (identity->is_partial)
        return false;
    if (reads_alike(identity->digests.is_keyed, &identity->caller_key, stored, caller_key))
        *request = identity->request_digest;
    else if (other->state != READING_DONE)
        return false;
    else if (reads_alike(other->is_keyed, &other->caller_key, stored, caller_key))
        *request = other->request_digest;
    else
        *request = digest_request(identity, stored->is_keyed ? READ_KEYED : READ_PLAIN, caller_key);
    return true;
}

void identity_expect(struct identity *identity, const struct digests *stored,
                     const struct sha256 *caller_key)
{
    if (!reads_alike(identity->digests.is_keyed, &identity->caller_key, stored, caller_key))
        identity->other = (struct other_reading){
            .state = READING_WANTED, .is_keyed = stored->is_keyed, .caller_key = *caller_key};
}

void identity_complete(struct identity *identity)
{
    struct other_reading *other = &identity->other;
    if (identity->is_partial)
        compute_keyed_fingerprint(identity);
    if (other->state != READING_WANTED)
        return;
    other->request_digest =
        digest_request(identity, other->is_keyed ? READ_KEYED : READ_PLAIN, &other->caller_key);
    other->state = READING_DONE;
}

static enum identity_match compare_format_1(const struct identity *identity,
                                            const struct digests *stored)
{
    struct digests own;
    struct sha256 request;
    if (!digest_as_stored(identity, stored, &identity->caller_key, &request))
        return IDENTITY_UNDECIDED;
    compute_format_1_digests(identity, &request, &own);
    if (!digest_equal(&own.caller, &stored->caller))
        return IDENTITY_OTHER_CALLER;
    return digest_equal(&own.fingerprint, &stored->fingerprint) ? IDENTITY_SAME
                                                                : IDENTITY_OTHER_REQUEST;
}

enum identity_match identity_compare(const struct identity *identity, const struct digests *stored,
                                     struct sha256 *caller_key)
{
    const struct digests *own = &identity->digests;
    *caller_key = identity->caller_key;
    if (stored->is_format_1)
        return compare_format_1(identity, stored);

    /* The caller comes first, so that a stranger learns nothing about the request. */
    bool has_own_key = digest_equal(&own->caller, &stored->caller);
    if (!has_own_key) {
        /* The record may be under another secret, or have counted names that are ignored now. */
        const struct secret *secret = secrets_find(&identity->rules->secrets, stored->secret_id);
        struct arena arena = {};
        *caller_key = caller_digest(identity, secret, stored->caller_marks, &arena).key;
        arena_free(&arena);
        struct digest caller = conceal(TAG_STORED_CALLER, caller_key, nullptr);
        if (!digest_equal(&caller, &stored->caller))
            return IDENTITY_OTHER_CALLER;
    }
    if (own->has_bytes && stored->has_bytes && digest_equal(&own->bytes, &stored->bytes))
        return IDENTITY_SAME;
    struct sha256 request;
    if (!digest_as_stored(identity, stored, caller_key, &request))
        return IDENTITY_UNDECIDED;
    struct digest fingerprint = has_own_key && own->is_keyed == stored->is_keyed
                                    ? own->fingerprint
                                    : conceal(TAG_STORED_FINGERPRINT, caller_key, &request);
    return digest_equal(&fingerprint, &stored->fingerprint) ? IDENTITY_SAME
                                                            : IDENTITY_OTHER_REQUEST;
}

void identity_find_differences(const struct identity *identity, const struct digests *stored,
                               struct caller_differences *differences, struct arena *arena)
{
    *differences = (struct caller_differences){};
    if (!stored->is_format_1)
        caller_find_differences(identity,
                                secrets_find(&identity->rules->secrets, stored->secret_id),
                                stored->caller_marks, differences, arena);
}

bool identity_id_for_key(const struct identity_rules *rules, const struct identity_input *input,
                         struct slices key_parts, struct store_id *id, struct error *error)
{
    struct workspace workspace;
    struct slices parts;
    struct sha256 digest;
    struct request_view *view = workspace_open(&workspace, rules, input);
    bool done =
        key_parse_given(view, key_parts, &parts, error) && digest_key(view, parts, &digest, error);
    if (done)
        memcpy(id, &digest, sizeof *id);
    workspace_close(&workspace);
    return done;
}
