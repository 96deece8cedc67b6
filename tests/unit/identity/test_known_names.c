#include "base/memory.h"
#include "identity/name_table.h"
#include "unit.h"

static const struct name_group examples[] = {
    {NAME_IGNORED, NAME_HEADER,
     "User-Agent Accept-Language Content-Type Sec-Fetch-User Sec-CH-UA-Full-Version-List If-Match "
     "X-Request-Id X-Acme-Request-Id X-Correlation-ID X-Retry-Count X-Timestamp X-Nonce X-Real-IP "
     "X-Forwarded-For traceparent baggage b3 X-B3-SpanId x-datadog-parent-id X-Amzn-Trace-Id "
     "X-Cloud-Trace-Context amz-sdk-request X-Stripe-Client-Telemetry X-Stripe-Client-User-Agent "
     "X-Stainless-Retry-Count X-Stainless-Runtime-Version x-envoy-attempt-count grpc-timeout "
     "CF-Ray CF-Connecting-IP CloudFront-Viewer-Address Idempotency-Key X-Idempotency-Key "
     "Repeatability-Request-ID Repeatability-First-Sent PayPal-Request-Id Postman-Token "
     "amz-sdk-invocation-id X-Envoy-Expected-Rq-Timeout-Ms X-Request-Start Square-Retry-Number "
     "X-Slack-Retry-Num Svix-Timestamp Retry-Attempt X-PX-Authorization X-DataDome-ClientId"},
    {NAME_IGNORED, NAME_COOKIE,
     "AWSALB AWSALBAPP-0 __cf_bm _ga _ga_1A2B3C BIGipServerpool _hjSession_1 _hjSessionUser_1 "
     "incap_ses_1_2 mp_0a1b_mixpanel OptanonConsent NSC_wt_mc"},
    {NAME_PROOF, NAME_HEADER,
     "DPoP Signature Signature-Input X-Signature Stripe-Signature X-Hub-Signature-256 "
     "Content-Signature X-Goog-IAP-JWT-Assertion Cf-Access-Jwt-Assertion X-Amzn-Oidc-Data"},
    {NAME_CREDENTIAL, NAME_HEADER,
     "Authorization X-Api-Key X-Tenant-Api-Key Ocp-Apim-Subscription-Key X-Client-Secret X-User-Id "
     "X-Amz-Security-Token X-Forwarded-Email Cf-Access-Authenticated-User-Email "
     "X-Goog-Authenticated-User-Id"},
    {NAME_ACCOUNT, NAME_HEADER,
     "Stripe-Account X-Tenant-Id X-Session-Id X-CSRF-Token X-WP-Nonce X-Client-Id X-Api-Key-Id "
     "Stripe-Version X-HTTP-Method-Override X-Forwarded-Host X-Original-URL Prefer "
     "Content-Profile Sec-WebSocket-Protocol X-Forwarded-Client-Cert l5d-client-id"},
    {NAME_ACCOUNT, NAME_COOKIE,
     "sessionid csrftoken JSESSIONID PHPSESSID connect.sid _shop_session __Host-id NSC_AAAC"},
    /* Of both kinds. */
    {NAME_ACCOUNT, NAME_HEADER,
     "X-Trace-Token Sec-Api-Key Content-Tenant X-Datadog-User-Id X-Tenant-Signature"},
    {NAME_ACCOUNT, NAME_COOKIE, "_gat_token AMP_TOKEN NSC_USER"},
    /* Near misses, and names of the other kind. */
    {NAME_UNKNOWN, NAME_HEADER, "X-Acme x b33 Acceptance X-Sec-Level X-Request-Ids AWSALB"},
    {NAME_UNKNOWN, NAME_COOKIE, "cart _game -ga traceparent x-request-id"},
};

static void assert_class(enum name_kind kind, struct slice name, enum name_class expected)
{
    enum name_class class = known_name_class(kind, name);
    ck_assert_msg(class == expected, "%.*s has class %d, not %d", SLICE_ARGS(slice_first(name, 80)),
                  class, expected);
}

START_TEST(examples_have_their_class)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        for (struct slice rest = slice_of(examples[i].patterns); rest.size;)
            assert_class(examples[i].kind, slice_cut(&rest, ' '), examples[i].class);
}
END_TEST

START_TEST(an_underscore_is_a_dash_in_headers_only)
{
    assert_class(NAME_HEADER, SLICE("X_FORWARDED_FOR"), NAME_IGNORED);
    assert_class(NAME_HEADER, SLICE("x_b3-TraceId"), NAME_IGNORED);
    assert_class(NAME_HEADER, SLICE("X_Api_Key"), NAME_CREDENTIAL);
    assert_class(NAME_COOKIE, SLICE("euconsent-v2"), NAME_IGNORED);
    assert_class(NAME_COOKIE, SLICE("euconsent_v2"), NAME_UNKNOWN);
}
END_TEST

START_TEST(any_bytes_are_a_name)
{
    assert_class(NAME_COOKIE, (struct slice){}, NAME_UNKNOWN);
    assert_class(NAME_COOKIE, SLICE("_ga\0"), NAME_UNKNOWN);
    assert_class(NAME_HEADER, SLICE("\xff\x80*"), NAME_UNKNOWN);

    struct buffer name = {};
    buffer_printf(&name, "Sec-%060000d", 0);
    assert_class(NAME_HEADER, buffer_slice(&name), NAME_IGNORED);
    buffer_printf(&name, "tenant%060000d", 0);
    assert_class(NAME_HEADER, buffer_slice(&name), NAME_ACCOUNT);
    buffer_free(&name);
}
END_TEST

static size_t times_listed(enum name_kind kind, struct slice pattern)
{
    size_t count = 0;
    for (const struct name_group *group = name_table; group->patterns; group++)
        for (struct slice rest = slice_of(group->patterns); group->kind == kind && rest.size;)
            count += slice_equal(slice_cut(&rest, ' '), pattern);
    return count;
}

/* An entry in upper case, with a misplaced star, or overruled by another would never apply. */
START_TEST(every_entry_is_listed_once_and_applies)
{
    for (const struct name_group *group = name_table; group->patterns; group++)
        for (struct slice rest = slice_of(group->patterns); rest.size;) {
            struct slice pattern = slice_cut(&rest, ' ');
            ck_assert_msg(times_listed(group->kind, pattern) == 1, "%.*s is listed twice",
                          SLICE_ARGS(pattern));

            pattern = slice_after(pattern, pattern.data[0] == '!');
            struct buffer name = {};
            size_t stars = 0;
            for (size_t i = 0; i < pattern.size; i++) {
                bool star = pattern.data[i] == '*';
                buffer_add_byte(&name, (char)(star ? '0' : pattern.data[i]));
                stars += star;
            }
            ck_assert_uint_ge(pattern.size - stars, stars ? 3 : 1);
            assert_class(group->kind, buffer_slice(&name), group->class);
            buffer_free(&name);
        }
}
END_TEST

START_TEST(the_table_prints_whole_as_comments)
{
    struct buffer out = {};
    struct buffer printed = {};
    known_names_print(&out);
    ck_assert_int_eq(out.data[out.size - 1], '\n');
    for (struct slice rest = buffer_slice(&out); rest.size;) {
        struct slice line = slice_cut(&rest, '\n');
        ck_assert(slice_starts_with(line, SLICE(";")));
        ck_assert_uint_le(line.size, 100);
        if (slice_starts_with(line, SLICE(";   ")))
            buffer_add(&printed, slice_after(line, strlen(";  ")));
    }

    struct buffer listed = {};
    for (const struct name_group *group = name_table; group->patterns; group++)
        buffer_printf(&listed, " %s", group->patterns);
    ck_assert(slice_equal(buffer_slice(&printed), buffer_slice(&listed)));
    buffer_free(&listed);
    buffer_free(&printed);
    buffer_free(&out);
}
END_TEST

START_TEST(a_remembered_name_does_not_stand_for_a_like_one)
{
    for (int round = 0; round < 2; round++) {
        ck_assert_int_eq(known_name_class(NAME_HEADER, SLICE("x-ms-acme-request-id")),
                         NAME_IGNORED);
        ck_assert_int_eq(known_name_class(NAME_HEADER, SLICE("x-ms-user-request-id")),
                         NAME_ACCOUNT);
        ck_assert_int_eq(known_name_class(NAME_COOKIE, SLICE("x-ms-acme-request-id")),
                         NAME_UNKNOWN);
    }
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("known names", examples_have_their_class,
                      an_underscore_is_a_dash_in_headers_only, any_bytes_are_a_name,
                      a_remembered_name_does_not_stand_for_a_like_one,
                      every_entry_is_listed_once_and_applies, the_table_prints_whole_as_comments);
}
