/* Times identity_compute(): against SHA-256 for ordinary JSON, alone for a small request, and with
 * its memory for large bodies. `fingerprint ordinary`, `small` or `large` runs one part. */
#include "base/memory.h"
#include "identity/sample.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    ORDINARY_SIZE = 60000,
    /* Taken in turn, so that the CPU cannot learn one document's branches by heart. */
    DOCUMENTS = 32,
    ROUNDS = 41,
    MIB = 1 << 20
};

/* A body is `head`, items with `separator` between them, and `tail`. In an item, $n stands for a
 * random number, $i for the item's own, $h for 16 hex digits, $w for a word, $b for a boolean. */
struct shape {
    const char *name, *type, *head, *item, *separator, *tail;
    size_t nesting; /* of objects around it all */
};

static const struct shape ordinary[] = {
    {"order lines", JSON, "{\"currency\":\"usd\",\"items\":[",
     "{\"id\":\"it_$h\",\"name\":\"$w $w\",\"quantity\":$n,\"price\":$n.$n,\"taxable\":$b,"
     "\"tags\":[\"$w\",\"$w\"],\"address\":{\"street\":\"$n $w\",\"city\":\"$w\",\"zip\":null}}",
     ",", "]}", 0},
    {"indented", JSON, "[\n",
     "  {\n    \"id\": \"it_$h\",\n    \"name\": \"$w $w\",\n    \"quantity\": $n,\n"
     "    \"address\": {\n      \"street\": \"$n $w\",\n      \"verified\": $b\n    }\n  }",
     ",\n", "\n]\n", 0},
    {"short members", JSON, "[", "{\"id\": $i, \"sku\": \"$w\", \"qty\": $n, \"ok\": $b}", ", ",
     "]", 0},
    {"prose", JSON, "[",
     "{\"role\":\"$w\",\"content\":\"$w $w $w, $w $w $w $w $w. $w $w $w $w $w $w $w café $w $w $w "
     "$w.\\n$w $w $w $w \\\"$w\\\" $w $w $w $w $w $w $w $w $w $w $w $w $w $w $w $w $w.\"}",
     ",", "]", 0},
    {"one wide object", JSON, "{", "\"acct_$h\":\"$w\"", ",", "}", 0},
    {"escaped text", JSON, "[",
     "{\"text\":\"\\u0417\\u0430\\u043a\\u0430\\u0437 $n \\u6ce8\\u6587\\u5b8c\\u4e86 $w\"}", ",",
     "]", 0},
    {"list of ids", JSON, "[", "$n$n", ",", "]", 0},
    {"coordinates", JSON, "[", "[$n.$n$n$n,-$n.$n$n$n]", ",", "]", 0},
};

static const struct shape large[] = {
    {"one huge object", JSON, "{", "\"key$i\":$n", ",", "}", 0},
    {"one name repeated", JSON, "{", "\"name\":$n", ",", "}", 0},
    {"array of objects", JSON, "[", "{\"b\":$n,\"a\":\"$w\"}", ",", "]", 0},
    {"500 deep", JSON, "\"", "$w", " ", "\"", 500},
    {"1e999999999", JSON, "[", "1e999999999", ",", "]", 0},
    {"one long exponent", JSON, "1e1", "$n", "", "", 0},
    {"form fields", FORM, "", "field_$i=$w+$w", "&", "", 0},
    {"multipart parts", MULTIPART, "", FIELD("f$i", "$w"), "", END, 0},
};

static uint64_t draw(uint64_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 32) % bound;
}

static void add_placeholder(struct buffer *out, char letter, size_t index)
{
    if (letter == 'n' || letter == 'i')
        buffer_add_number(out, letter == 'i' ? index : 1 + draw(999));
    else if (letter == 'b')
        buffer_add(out, draw(2) ? SLICE("true") : SLICE("false"));
    else if (letter == 'h')
        for (int left = 16; left; left--)
            buffer_add_byte(out, "0123456789abcdef"[draw(16)]);
    else
        for (uint64_t left = 3 + draw(8); left; left--)
            buffer_add_byte(out, (char)('a' + draw(26)));
}

static struct buffer generate(const struct shape *shape, size_t size)
{
    struct buffer out = {};
    buffer_presize(&out, size + MIB / 16);
    for (size_t i = 0; i < shape->nesting; i++)
        buffer_add(&out, SLICE("{\"b\":"));
    buffer_add(&out, slice_of(shape->head));
    for (size_t index = 0; out.size < size; index++) {
        buffer_add(&out, slice_of(index ? shape->separator : ""));
        for (const char *next = shape->item; *next; next++)
            if (*next == '$')
                add_placeholder(&out, *++next, index);
            else
                buffer_add_byte(&out, *next);
    }
    buffer_add(&out, slice_of(shape->tail));
    for (size_t i = 0; i < shape->nesting; i++)
        buffer_add(&out, SLICE(",\"a\":1,\"c\":2}"));
    return out;
}

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void compute(struct built_sample *built, struct slice body)
{
    struct identity identity;
    struct error error;
    built->input.body = body;
    if (identity_compute(&built->rules, &built->input, &identity, &error) != KEY_FOUND)
        abort();
    identity_free(&identity);
}

/* A body that fell back to its bytes would look fast. Only one that was read equals its respelling.
 */
static void require_read_by_value(const struct shape *shape, struct buffer *body)
{
    struct sample plain = {.type = shape->type, .raw_body = buffer_slice(body)}, padded = plain;
    buffer_add_byte(body, strcmp(shape->type, FORM) == 0 ? '&' : ' ');
    padded.raw_body.size = body->size--;
    if (*sample_compare(plain, padded)) {
        fprintf(stderr, "%s: not compared by value\n", shape->name);
        abort();
    }
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double times[ROUNDS])
{
    qsort(times, ROUNDS, sizeof *times, compare_times);
    return times[ROUNDS / 2];
}

static void time_ordinary(const struct shape *shape)
{
    struct built_sample built;
    struct buffer bodies[DOCUMENTS];
    double ours[ROUNDS], plain[ROUNDS];
    sample_build(&built, WITH(.type = shape->type));
    for (size_t i = 0; i < DOCUMENTS; i++)
        bodies[i] = generate(shape, ORDINARY_SIZE);
    require_read_by_value(shape, &bodies[0]);

    for (size_t round = 0; round < ROUNDS; round++) {
        double start = now_us();
        for (size_t i = 0; i < DOCUMENTS; i++)
            compute(&built, buffer_slice(&bodies[i]));
        double middle = now_us();
        for (size_t i = 0; i < DOCUMENTS; i++)
            SHA256((const uint8_t *)bodies[i].data, bodies[i].size, (uint8_t[32]){});
        plain[round] = (now_us() - middle) / DOCUMENTS;
        ours[round] = (middle - start) / DOCUMENTS;
    }
    printf("%-20s %8.1f us %8.1f us %8.2fx\n", shape->name, median(ours), median(plain),
           median(ours) / median(plain));
    for (size_t i = 0; i < DOCUMENTS; i++)
        buffer_free(&bodies[i]);
    arena_free(&built.arena);
}

static void time_small(void)
{
    struct built_sample built;
    double times[ROUNDS];
    sample_build(&built,
                 WITH(.type = JSON,
                      .key_lines = "Idempotency-Key: 8e03978e-40d5-43e8-bc93-6894a57f9324",
                      .lines = "Host: api.example\nUser-Agent: shop/4.2\nAccept: */*\n"
                               "Accept-Encoding: gzip\nX-Request-Id: 5d41402abc4b2a76\n"
                               "Authorization: Bearer 0123456789abcdef0123456789abcdef",
                      .body = "{\"amount\":2000,\"currency\":\"usd\",\"customer\":\"cus_4f8a1c77\","
                              "\"description\":\"Two tickets for the evening show\","
                              "\"capture\":true,\"metadata\":{\"order_id\":\"6735\","
                              "\"channel\":\"web\",\"seats\":[14,15]}}"));
    for (size_t round = 0; round < ROUNDS; round++) {
        double start = now_us();
        for (size_t i = 0; i < 1000; i++)
            compute(&built, built.input.body);
        times[round] = (now_us() - start) / 1000;
    }
    printf("%zu header lines and %zu bytes of JSON: %.2f us\n", built.request.headers.count,
           built.input.body.size, median(times));
    arena_free(&built.arena);
}

static double peak_mib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

/* In a process of its own, which has a peak of its own. */
static void time_large(const struct shape *shape, size_t size)
{
    int status = 0;
    fflush(stdout);
    if (fork() == 0) {
        struct built_sample built;
        sample_build(&built, WITH(.type = shape->type));
        struct buffer body = generate(shape, size);
        double before = peak_mib(), start = now_us();
        compute(&built, buffer_slice(&body));
        printf(" %7.1f ms %5.0f MiB", (now_us() - start) / 1000, peak_mib() - before);
        require_read_by_value(shape, &body);
        fflush(stdout);
        _exit(EXIT_SUCCESS);
    }
    if (wait(&status) < 0 || status)
        abort();
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "ordinary") == 0) {
        printf("%-20s %11s %11s %9s\n", "60 KB of JSON", "identity", "SHA-256", "ratio");
        for (size_t i = 0; i < COUNT_OF(ordinary); i++)
            time_ordinary(&ordinary[i]);
    }
    if (argc < 2 || strcmp(argv[1], "small") == 0)
        time_small();
    if (argc < 2 || strcmp(argv[1], "large") == 0) {
        printf("%-20s %20s %20s\n", "Time, extra memory", "3 MiB", "30 MiB");
        for (size_t i = 0; i < COUNT_OF(large); i++) {
            printf("%-20s", large[i].name);
            time_large(&large[i], (size_t)3 * MIB);
            time_large(&large[i], (size_t)30 * MIB);
            printf("\n");
        }
    }
    return EXIT_SUCCESS;
}
