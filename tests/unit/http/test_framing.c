#include "base/memory.h"
#include "http/chunk.h"
#include "http/framing.h"
#include "http/head.h"
#include "unit.h"

#include <sys/socket.h>
#include <unistd.h>

struct reader {
    struct framing framing;
    struct buffer body;
    size_t used;
};

static void collect(struct framing *framing, struct slice piece)
{
    buffer_add(&CONTAINER_OF(framing, struct reader, framing)->body, piece);
}

/* Feeds a chunked request body `step` bytes at a time. */
static void read_chunked(struct reader *reader, struct slice wire, size_t step)
{
    struct header line;
    *reader = (struct reader){.framing.on_body = collect};
    ck_assert(head_split_line(SLICE("Transfer-Encoding: chunked"), &line));
    ck_assert(
        framing_begin(&reader->framing, MESSAGE_REQUEST, false, &(struct headers){&line, 1, 1}));
    for (size_t used = 1; used; reader->used += used)
        used = framing_feed(&reader->framing, slice_first(slice_after(wire, reader->used), step));
}

static void reader_free(struct reader *reader)
{
    framing_free(&reader->framing);
    buffer_free(&reader->body);
}

START_TEST(a_body_ends_in_one_place_however_it_is_cut)
{
    const struct slice wire = SLICE("3;a=b\r\n\n\r\n\r\n2\r\nyz\r\n0\r\nSum: 1\r\n\r\nNEXT");
    for (size_t step = 1; step <= wire.size; step++) {
        struct reader reader;
        read_chunked(&reader, wire, step);
        ck_assert_msg(reader.framing.complete, "step %zu: %s", step, reader.framing.failure);
        assert_slice(buffer_slice(&reader.body), "\n\r\nyz");
        assert_slice(slice_after(wire, reader.used), "NEXT");
        reader_free(&reader);
    }
}
END_TEST

START_TEST(a_lone_line_end_never_completes_a_body)
{
    const char *wires[] = {"1\nx\r\n0\r\n\r\n", "1\r\nx\n0\r\n\r\n",     "1;a\rb\r\nx\r\n0\r\n\r\n",
                           "0\r\n\n",           "0\r\nSum: 1\n\r\n\r\n", "1\r\nxy\r\n0\r\n\r\n"};
    for (size_t i = 0; i < COUNT_OF(wires); i++) {
        for (size_t step = 1; step <= strlen(wires[i]); step++) {
            struct reader reader;
            read_chunked(&reader, slice_of(wires[i]), step);
            ck_assert_msg(reader.framing.failure && !reader.framing.complete, "wire %zu", i);
            reader_free(&reader);
        }
    }
}
END_TEST

START_TEST(trailers_are_collected_however_they_are_cut)
{
    const struct slice wire = SLICE("1\r\nx\r\n00;a=b\r\nSum:  1\r\n 2 \r\nEmpty:\r\n\r\nNEXT");
    for (size_t step = 1; step <= wire.size; step++) {
        struct reader reader;
        read_chunked(&reader, wire, step);
        const struct headers *trailers = framing_trailers(&reader.framing);
        ck_assert_uint_eq(trailers->count, 2);
        assert_slice(trailers->lines[0].name, "Sum");
        assert_slice(trailers->lines[0].value, "1   2");
        assert_slice(trailers->lines[1].name, "Empty");
        assert_slice(trailers->lines[1].value, "");
        reader_free(&reader);

        read_chunked(&reader, SLICE("1\r\nx\r\n0\r\n\r\nNEXT"), step);
        ck_assert(reader.framing.complete && !framing_trailers(&reader.framing)->count);
        reader_free(&reader);
    }
}
END_TEST

START_TEST(bad_trailers_never_complete_a_body)
{
    const char *lines[] = {"B", "B b: 2", "B: \1", nullptr};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct buffer wire = {};
        if (lines[i])
            buffer_printf(&wire, "0\r\nA: 1\r\n%s\r\n\r\n", lines[i]);
        else
            buffer_printf(&wire, "0\r\nLong: %016384d\r\n\r\n", 0);
        struct reader reader;
        read_chunked(&reader, buffer_slice(&wire), wire.size);
        ck_assert_msg(reader.framing.failure && !reader.framing.complete, "line %zu", i);
        ck_assert_uint_eq(framing_trailers(&reader.framing)->count, 0);
        reader_free(&reader);
        buffer_free(&wire);
    }
}
END_TEST

START_TEST(the_last_chunk_carries_trailers_but_for_hop_by_hop_lines)
{
    int ends[2];
    struct error error;
    struct loop *loop = loop_new(&error);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    struct conn *conn = conn_new(loop, ends[0], nullptr);
    struct header lines[2];
    ck_assert(head_split_line(SLICE("Content-Length: 5"), &lines[0]));
    ck_assert(head_split_line(SLICE("Sum: 1"), &lines[1]));

    chunk_write_last(conn, nullptr);
    chunk_write_last(conn, &(struct headers){lines, 2, 2});
    assert_slice(buffer_slice(conn_output(conn)), "0\r\n\r\n0\r\nSum: 1\r\n\r\n");
    conn_close(conn);
    close(ends[1]);
    loop_free(loop);
}
END_TEST

START_TEST(a_head_is_found_however_it_arrives)
{
    const struct slice wire = SLICE("GET / HTTP/1.1\r\nA: b\r\n\r\nrest");
    size_t checked = 0, size = 0;
    while (head_scan(slice_first(wire, size), &checked) == HEAD_INCOMPLETE)
        size++;
    ck_assert_uint_eq(size, wire.size - 4);
    ck_assert_uint_eq(checked, size);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("framing", a_body_ends_in_one_place_however_it_is_cut,
                      a_lone_line_end_never_completes_a_body,
                      trailers_are_collected_however_they_are_cut,
                      bad_trailers_never_complete_a_body,
                      the_last_chunk_carries_trailers_but_for_hop_by_hop_lines,
                      a_head_is_found_however_it_arrives);
}
