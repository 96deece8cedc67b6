#include "admin/view.h"

#include "base/clock.h"
#include "base/text.h"

enum column {
    COLUMN_ID,
    COLUMN_STATE,
    COLUMN_STATUS,
    COLUMN_CREATED,
    COLUMN_METHOD,
    COLUMN_REQUEST_ID,
    COLUMN_PATH,
    COLUMN_COUNT
};

/* Rows are streamed, so widths cannot depend on them. The last column has no width. */
static const size_t widths[COLUMN_COUNT] = {32, 10, 6, CLOCK_TEXT_SIZE - 1, 7, 36};
static const struct slice titles[COLUMN_COUNT] = {
    SLICE_INIT("ID"),     SLICE_INIT("STATE"),      SLICE_INIT("STATUS"), SLICE_INIT("CREATED"),
    SLICE_INIT("METHOD"), SLICE_INIT("REQUEST_ID"), SLICE_INIT("PATH")};

enum {
    LABEL_WIDTH = 16
};

void view_init(struct view *view, const struct store_entry *entry, const struct secrets *secrets,
               bool whole)
{
    *view = (struct view){.entry = *entry, .secrets = secrets, .whole = whole};
    view->readable =
        (whole ? record_decode : record_decode_summary)(&view->record, &entry->id, entry->value) &&
        !decide_lacks_secret(secrets, &view->record);
    if (!view->readable)
        view->record = (struct record){};
}

static const char *view_state(const struct view *view)
{
    if (!view->readable)
        return "unreadable";
    if (record_is_done(&view->record))
        return "done";
    enum record_state state = record_effective_state(&view->record, view->entry.remaining_ms);
    return state == RECORD_RUNNING ? "running" : "unknown";
}

bool view_is_state(struct slice name)
{
    return slice_equal(name, SLICE("running")) || slice_equal(name, SLICE("done")) ||
           slice_equal(name, SLICE("unknown")) || slice_equal(name, SLICE("unreadable")) ||
           slice_equal(name, SLICE("in_doubt"));
}

bool view_has_state(const struct view *view, struct slice name)
{
    return slice_equal(name, slice_of(view_state(view))) ||
           (view->record.in_doubt && slice_equal(name, SLICE("in_doubt")));
}

/* Printable ASCII only: nothing can drive the terminal, and a byte is a column wide. */
static void write_printable(struct buffer *out, struct slice text)
{
    if (!text.size)
        buffer_add_byte(out, '-');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < ' ' || byte > '~' || byte == '\\')
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_add_byte(out, (char)byte);
    }
}

static void write_cell(struct buffer *out, struct slice text, size_t width)
{
    size_t end = out->size + width;
    write_printable(out, text);
    if (out->size > end) {
        out->size = end - strlen("...");
        buffer_add(out, SLICE("..."));
    }
    while (out->size < end + 2)
        buffer_add_byte(out, ' ');
}

static void write_cells(struct buffer *out, const struct slice cells[COLUMN_COUNT])
{
    for (enum column column = 0; column < COLUMN_PATH; column++)
        write_cell(out, cells[column], widths[column]);
    write_printable(out, cells[COLUMN_PATH]);
    buffer_add_byte(out, '\n');
}

void view_write_heading(struct buffer *out)
{
    write_cells(out, titles);
}

void view_write_row(struct buffer *out, const struct view *view)
{
    const struct record *record = &view->record;
    char id[2 * STORE_ID_SIZE], status[TEXT_NUMBER_SIZE], created[CLOCK_TEXT_SIZE];
    struct slice cells[COLUMN_COUNT] = {[COLUMN_ID] =
                                            text_hex(view->entry.id.bytes, STORE_ID_SIZE, id),
                                        [COLUMN_STATE] = slice_of(view_state(view)),
                                        [COLUMN_METHOD] = record->method,
                                        [COLUMN_REQUEST_ID] = record->request_id,
                                        [COLUMN_PATH] = record->path};
    if (record_is_done(record))
        cells[COLUMN_STATUS] = text_number((uint64_t)record->status, status);
    if (view->readable)
        cells[COLUMN_CREATED] = slice_of(clock_format(record->created_ms, created));
    write_cells(out, cells);
}

struct fields {
    struct buffer *out;
    bool json;
    size_t count;
};

static void write_name(struct fields *fields, const char *name)
{
    bool first = fields->count++ == 0;
    if (fields->json)
        buffer_printf(fields->out, "%s\"%s\":", first ? "{" : ",", name);
    else
        buffer_printf(fields->out, "%s%-*s", first ? "" : "\n", LABEL_WIDTH, name);
}

static void write_text(struct fields *fields, const char *name, struct slice text)
{
    write_name(fields, name);
    (fields->json ? text_add_json_string : write_printable)(fields->out, text);
}

static void write_number(struct fields *fields, const char *name, int64_t number)
{
    write_name(fields, name);
    buffer_add_number(fields->out, (uint64_t)number);
}

static void write_json_headers(struct fields *fields, const struct headers *headers)
{
    write_name(fields, "headers");
    buffer_add_byte(fields->out, '[');
    for (size_t i = 0; i < headers->count; i++) {
        buffer_add(fields->out, i ? SLICE(",[") : SLICE("["));
        text_add_json_string(fields->out, headers->lines[i].name);
        buffer_add_byte(fields->out, ',');
        text_add_json_string(fields->out, headers->lines[i].value);
        buffer_add_byte(fields->out, ']');
    }
    buffer_add_byte(fields->out, ']');
}

static void write_text_headers(struct fields *fields, const struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        write_text(fields, "header", headers->lines[i].name);
        buffer_add(fields->out, SLICE(": "));
        write_printable(fields->out, headers->lines[i].value);
    }
}

static void write_stored_response(struct fields *fields, const struct view *view)
{
    struct arena arena = {};
    struct stored_response response;
    int64_t body_size = view->record.body_size;
    if (seal_open(&view->record, nullptr, view->secrets, &response, &arena)) {
        (fields->json ? write_json_headers : write_text_headers)(fields, &response.headers);
        body_size = (int64_t)response.body.size;
    }
    write_number(fields, "body_bytes", body_size);
    arena_free(&arena);
}

static void write_response(struct fields *fields, const struct view *view)
{
    const struct record *record = &view->record;
    bool stored = record->state == RECORD_DONE;
    write_number(fields, "status", record->status);
    if (record->in_doubt) {
        write_name(fields, "in_doubt");
        buffer_add(fields->out, SLICE("true"));
    }
    write_text(fields, "response", stored ? SLICE("stored") : SLICE("not_stored"));
    if (stored && view->whole)
        write_stored_response(fields, view);
}

void view_write_fields(struct buffer *out, const struct view *view, bool json)
{
    const struct record *record = &view->record;
    struct fields fields = {.out = out, .json = json};
    char id[2 * STORE_ID_SIZE], attempt[2 * TOKEN_SIZE], created[CLOCK_TEXT_SIZE];

    write_text(&fields, "id", text_hex(view->entry.id.bytes, STORE_ID_SIZE, id));
    write_text(&fields, "state", slice_of(view_state(view)));
    write_text(&fields, "method", record->method);
    write_text(&fields, "path", record->path);
    write_text(&fields, "request_id", record->request_id);
    if (view->readable) {
        write_text(&fields, "attempt", text_hex(record->attempt.bytes, TOKEN_SIZE, attempt));
        write_text(&fields, "created", slice_of(clock_format(record->created_ms, created)));
    }
    if (record->twin.exists)
        write_text(&fields, "twin", text_hex(record->twin.id.bytes, STORE_ID_SIZE, id));
    if (view->entry.remaining_ms >= 0)
        write_number(&fields, "expires_in_s", view->entry.remaining_ms / 1000);

    int64_t lapsed_ms = record_lapsed_ms(record, view->entry.remaining_ms);
    if (record->state == RECORD_RUNNING && lapsed_ms >= 0)
        write_number(&fields, "lease_lapsed_s", lapsed_ms / 1000);
    if (record_is_done(record))
        write_response(&fields, view);
    buffer_add(out, json ? SLICE("}\n") : SLICE("\n"));
}
