/* Ignoring a name that sets callers apart leaks an answer. Counting one that changes between
 * attempts refuses an honest retry. So a vendor's prefix is ignored whole only where nothing under
 * it names a caller or chooses what is done, and a name that stays the same from one attempt to
 * the next needs no entry. */
#include "identity/name_table.h"

static const char ignored_headers[] =
    /* Standard: the client, the body, the connection */
    "accept accept-* content-* sec-* if-* user-agent origin referer date cache-control pragma "
    "range expect te trailer transfer-encoding connection keep-alive proxy-connection upgrade "
    "http2-settings upgrade-insecure-requests max-forwards via forwarded cdn-loop early-data "
    "priority alt-used dnt save-data device-memory downlink ect rtt dpr width viewport-width "
    "purpose digest repr-digest want-digest want-content-digest want-repr-digest mime-version "
    "available-dictionary dictionary-id sec-fetch-user sec-websocket-key x-requested-with "
    /* The client's software and network */
    "x-user-agent x-client-user-agent x-app-version x-app-build x-client-version x-sdk-version "
    "x-os-version x-network-type x-connection-type apollographql-client-version "
    "x-device-user-agent x-original-user-agent x-ms-user-agent x-goog-user-agent "
    /* Idempotency keys */
    "idempotency-key x-idempotency-key repeatability-request-id repeatability-first-sent "
    "paypal-request-id idempotency-attempt i-twilio-idempotency-token "
    /* Ids of requests */
    "request-id requestid *-request-id *-requestid *-req-id x-reqid *-request-uuid x-request-guid "
    "correlation-id correlationid *-correlation-id *-correlationid x-unique-id x-flow-id "
    "*-invocation-id x-fapi-interaction-id postman-token "
    /* Retry counters */
    "retry-count x-retry x-retry-* x-is-retry x-attempt-* *-retry-count *-retrycount *-retry-num "
    "*-retry-number *-retry-reason *-attempt-count *-attempt-number *-delivery-count attempt "
    "*-attempt *-attempts *-attempt-id *-retries "
    /* Deadlines, timestamps, nonces */
    "timeout deadline *-timeout *-timeout-ms *-deadline *-deadline-ms timestamp *-timestamp "
    "*-timestamp-ms x-date x-time x-ts *-request-time *-request-date x-client-time x-sent-at "
    "x-queue-start nonce *-nonce *-request-start x-auth-timestamp x-auth-nonce "
    "x-authorization-timestamp "
    /* Tracing: W3C, Zipkin, Jaeger, OpenTracing, OpenCensus, and names that many use */
    "traceparent tracestate baggage *-traceparent *-tracestate correlation-context b3 x-b3-* "
    "uber-trace-id jaeger-debug-id jaeger-baggage ot-tracer-* x-ot-span-context grpc-trace-bin "
    "grpc-tags-bin trace-id traceid span-id x-trace x-trace-* *-trace-id *-traceid *-span-id "
    "*-spanid *-trace-context ot-baggage-* uberctx-* "
    /* Tracing: Datadog, New Relic, Sentry, Dynatrace, Instana, AppDynamics, SkyWalking, Pinpoint,
     * Honeycomb, Application Insights, Microsoft's correlation vector */
    "x-datadog-* newrelic x-newrelic-id x-newrelic-transaction x-newrelic-synthetics "
    "x-newrelic-synthetics-info sentry-trace x-dynatrace x-dynatrace-* x-dtpc x-dtc x-dtreferer "
    "x-instana-* singularityheader adrum sw6 sw8 sw8-correlation sw8-x pinpoint-* "
    "x-honeycomb-trace request-context x-ms-request-root-id ms-cv "
    /* SDKs: Stripe, Stainless, AWS, Azure, Google, gRPC, Connect, Finagle */
    "x-stripe-client-telemetry x-stripe-client-user-agent x-stainless-* amz-sdk-request "
    "amz-sdk-retry x-amz-date x-amz-user-agent x-amz-content-sha256 x-amz-checksum-* x-ms-date "
    "x-ms-useragent x-ms-content-sha256 x-goog-api-client x-goog-gcs-idempotency-token "
    "grpc-previous-rpc-attempts grpc-accept-encoding finagle-ctx-com.twitter.finagle.retries "
    "finagle-ctx-com.twitter.finagle.deadline finagle-ctx-com.twitter.finagle.backuprequest "
    "finagle-http-retryable-request grpc-encoding "
    /* Senders of webhooks and tasks */
    "paypal-transmission-time x-cloudtasks-taskretrycount x-cloudtasks-taskexecutioncount "
    "x-cloudtasks-tasketa x-cloudtasks-taskpreviousresponse x-cloudtasks-taskretryreason "
    "x-appengine-taskretrycount x-appengine-taskexecutioncount x-appengine-tasketa "
    "x-appengine-taskpreviousresponse x-appengine-taskretryreason upstash-retried "
    "x-aws-sqsd-receive-count paypal-transmission-id x-twilio-email-event-webhook-timestamp "
    /* Service meshes: Envoy, Istio, Linkerd */
    "x-envoy-is-timeout-retry x-envoy-external-address x-envoy-internal "
    "x-envoy-decorator-operation x-envoy-force-trace x-envoy-downstream-service-node "
    "x-envoy-peer-metadata x-envoy-peer-metadata-id x-envoy-retry-on x-envoy-retry-grpc-on "
    "l5d-ctx-trace l5d-ctx-deadline l5d-reqid l5d-sample l5d-remote-ip "
    "x-envoy-upstream-stream-duration-ms x-envoy-ip-tags "
    /* Cloud Foundry's router, and AWS Lambda's web adapter */
    "x-cf-instanceid x-cf-instanceindex x-amzn-lambda-context "
    /* The client's address and the way it came */
    "x-forwarded-for x-forwarded-proto x-forwarded-protocol x-forwarded-scheme x-forwarded-port "
    "x-forwarded-ssl x-forwarded-server x-forwarded-by x-forwarded-proto-version x-scheme "
    "*-forwarded-for client-ip *-client-ip *-clientip *-real-ip *-connecting-ip x-remote-ip "
    "x-remote-addr x-originating-ip x-real-port x-client-port x-original-for x-original-proto "
    "x-geo-* x-geoip-* geoip-* x-varnish x-fapi-customer-ip-address psu-ip-address psu-ip-port "
    /* AWS */
    "x-amz-cf-id cloudfront-viewer-* cloudfront-is-* cloudfront-forwarded-proto "
    "x-amzn-tls-version x-amzn-tls-cipher-suite "
    /* Cloudflare */
    "cf-ray cf-visitor cf-connecting-ipv6 cf-pseudo-ipv4 cf-connecting-o2o cf-ew-via cf-ipcountry "
    "cf-ipcity cf-ipcontinent cf-iplatitude cf-iplongitude cf-region cf-region-code cf-metro-code "
    "cf-postal-code cf-timezone cf-device-type cf-bot-score cf-verified-bot cf-threat-score "
    "cf-ja3-hash cf-ja4 cf-warp-tag-id "
    /* Fastly, Akamai */
    "fastly-ff fastly-ssl fastly-client fastly-orig-accept-encoding x-timer akamai-origin-hop "
    "akamai-grn akamai-bot akamai-reputation x-akamai-edgescape x-akamai-config-log-detail "
    "x-akamai-device-characteristics x-edgeconnect-session-id "
    /* Azure */
    "x-azure-ref x-azure-socketip x-azure-requestchain x-azure-requestchainv2 "
    "x-azure-ja4-fingerprint x-arr-log-id x-arr-ssl x-appservice-proto x-forwarded-tlsversion "
    /* Google */
    "x-appengine-country x-appengine-region x-appengine-city x-appengine-citylatlong "
    "x-appengine-user-ip x-appengine-request-log-id function-execution-id "
    /* Vercel, Fly, Heroku, Netlify, Render, Railway */
    "x-vercel-id x-vercel-ip-* x-vercel-proxied-for x-vercel-ja3-digest x-vercel-ja4-digest "
    "fly-region fly-forwarded-port fly-forwarded-proto fly-forwarded-ssl connect-time "
    "total-route-time x-nf-client-connection-ip x-nf-geo x-nf-cdn-host x-nf-cdn-region rndr-id "
    "x-railway-edge x-vercel-proxy-signature x-vercel-proxy-signature-ts x-vercel-internal-* "
    /* Bot filters */
    "x-datadome-* x-px-* x-aws-waf-token x-acf-sensor-data x-d-token x-kpsdk-* "
    "x-datadome-clientid x-px-authorization x-px-original-token incap-proxy-* "
    /* Captchas, whose answers serve once */
    "g-recaptcha-response h-captcha-response cf-turnstile-response x-recaptcha-token "
    "x-captcha-token x-turnstile-token";

static const char ignored_cookies[] =
    /* Load balancers' affinity */
    "awsalb awsalbcors awsalbtg awsalbtgcors awsalbapp-* awselb awselbcors gclb gcilb googappuid "
    "arraffinity arraffinitysamesite applicationgatewayaffinity applicationgatewayaffinitycors "
    "aslbsa aslbsacors tipmix x-ms-routing-name __cflb serverid srvname routeid route "
    "ingresscookie !bigipserver* heroku-session-affinity do-lb nsc_* alteonp "
    /* Bot filters: Cloudflare, Akamai, Imperva, DataDome, PerimeterX, AWS, F5, Kasada */
    "__cf_bm _cfuvid __cfruid __cfseq __cfwaitingroom cf_clearance cf_chl_* _abck ak_bmsc bm_sz "
    "bm_sv bm_mi bm_s bm_so bm_ss bm_lso incap_ses_* visid_incap_* nlbi_* reese84 datadome _px "
    "_px2 _px3 _pxvid _pxhd _pxde _pxff_* pxcts aws-waf-token ts01* _grecaptcha dd_testcookie "
    "kp_uidz kp_uidz-ssn "
    /* Google's analytics and advertising */
    "_ga !_ga_* _gid _gat _gat_* _gac_* _gcl_* _dc_gtm_* __utm* __gads __gpi __eoi fpid fplc fpau "
    "fpgclaw fpgclgb _gali _gaexp __gsas "
    /* Other analytics and advertising */
    "_fbp _fbc _uetsid _uetvid _clck _clsk _ttp _hj* __hstc __hssc __hssrc hubspotutk "
    "amp_0* amp_1* amp_2* amp_3* amp_4* amp_5* amp_6* amp_7* amp_8* amp_9* amp_a* amp_b* amp_c* "
    "amp_d* amp_e* amp_f* amp_mktg_* !ph_phc_* "
    "ajs_anonymous_id *_mixpanel *_posthog _pk_* _sp_id.* _sp_ses.* __stripe_mid "
    "__stripe_sid s_cc s_sq s_vi s_fid s_ecid s_ppv s_tp amcv_* amcvs_* mbox _ym_* hm_lvt_* "
    "hm_lpvt_* _hp2_* _cs_id _cs_s _cs_c _vwo_* _vis_opt_* optimizelyenduserid _rdt_uuid _scid "
    "_scid_r _pin_unauth _tt_enable_cookie ttcsid* li_sugr __kla_id _mkto_trk __qca _chartbeat* "
    "sbjs_* sbjs_session rl_anonymous_id rl_session ahoy_visit analytics_session_id _shopify_s "
    "_shopify_y _shopify_sa_p _shopify_sa_t "
    /* Monitoring in the browser */
    "_dd_s ai_user ai_session dtcookie* dtpc* dtlatc* dtsa* rxvt* rxvisitor* adrum adrum_bt* "
    /* Consent */
    "optanonconsent optanonalertboxclosed cookieconsent euconsent-v2 usprivacy cookieconsent_* "
    "cookie_consent cookiescriptconsent cookieyes-* cookielawinfo-* viewed_cookie_policy "
    "cookiefirst-consent didomi_token _iub_cs-* cmplz_* osano_consentmanager* __cmpconsent* "
    "consentuuid borlabs-cookie fccdcf fcnec";

static const char proof_headers[] =
    /* Signatures */
    "dpop signature signature-input *-signature *-signature-256 *-signature-v2 *-signature-v3 "
    "x-signature-* x-sign x-sig *-api-sign api-sign *-access-sign *-hmac *-hmac-sha256 "
    "paypal-transmission-sig x-auth-signature x-twilio-email-event-webhook-signature "
    "oauth-client-attestation-pop "
    /* Gateways' signed assertions */
    "*-jwt-assertion x-amzn-oidc-data x-amzn-oidc-accesstoken x-nf-sign";

/* Narrow, since each lets the proofs beside it be ignored. */
static const char credential_headers[] =
    /* Secrets */
    "authorization x-authorization x-forwarded-authorization api-key apikey *-api-key *-apikey "
    "*-subscription-key *-access-key *-secret-key *-auth-key x-functions-key x-secret "
    "*-client-secret *-api-secret *-app-secret x-token x-auth api-token auth-token access-token "
    "*-api-token *-auth-token *-access-token *-session-token *-security-token *-user-token "
    "private-token x-vault-token "
    /* Users, as a gateway names them */
    "x-user x-user-id x-userid x-user-name x-username x-user-email remote-user remote-email "
    "x-remote-user x-forwarded-user x-forwarded-email x-forwarded-preferred-username "
    "x-auth-request-user x-auth-request-email x-auth-request-preferred-username x-auth-user "
    "x-webauth-user *-authenticated-user *-authenticated-userid *-authenticated-user-id "
    "*-authenticated-user-email x-amzn-oidc-identity x-ms-client-principal-id "
    "x-ms-client-principal-name x-consumer-id x-consumer-username";

/* Broad, since each only keeps a name from being ignored. */
static const char account_headers[] =
    /* Secrets */
    "*auth* *token* *key* *secret* *passw* *passphrase* *credential* *bearer* *jwt *cookie* "
    "*session* *csrf* *xsrf* *-otp x-wp-nonce sec-websocket-protocol "
    /* Certificates. In a mesh they name the last hop, which all callers share. */
    "*cert* *ssl-client* l5d-client-id "
    /* For whom */
    "*user* *tenant* *account* *customer* *merchant* *-org *-org-* *orgid* *organi* *workspace* "
    "*project* *company* *team* *partner* *member* *owner* *consumer* *subscri* *principal* "
    "*identity* *subject* *email* *login* *role* *group* *scope* *realm* *behalf* *impersonat* "
    "*client-id* *clientid* *app-id *appid *device-id *-uid stripe-context *shop-id *shop-domain "
    "*store-id *business* *caller* *-sid "
    /* What is done, and where. PostgREST picks a schema by a profile, and rolls back by Prefer. */
    "prefer accept-profile content-profile accept-version *api-version stripe-version "
    "*-method-override x-http-method x-forwarded-host x-forwarded-prefix x-forwarded-uri "
    "x-original-host x-original-url x-original-uri x-rewrite-url x-envoy-original-path";

static const char account_cookies[] =
    /* Not every name with "session" in it: that would take in Hotjar's _hjSession_1 */
    "*session session* *sessionid* *sessid* *_session* *-session* *.session* sid *.sid *_sid "
    "*auth* *token* *jwt* *csrf* *xsrf* *secret* *key* *login* *logged* *remember* *identity* "
    "user* *_user* *userid* *tenant* *account* *customer* __host-* __secure-* .aspnet* "
    /* NetScaler's logins, which are named like its affinity cookies */
    "nsc_aaac nsc_tmaa nsc_tmas nsc_tass nsc_temp nsc_pers nsc_cert nsc_epac nsc_dlge";

const struct name_group name_table[] = {
    {NAME_IGNORED, NAME_HEADER, ignored_headers},
    {NAME_IGNORED, NAME_COOKIE, ignored_cookies},
    {NAME_PROOF, NAME_HEADER, proof_headers},
    {NAME_CREDENTIAL, NAME_HEADER, credential_headers},
    {NAME_ACCOUNT, NAME_HEADER, account_headers},
    {NAME_ACCOUNT, NAME_COOKIE, account_cookies},
    {},
};
