/* The settings as text, gathered from the file, the environment and the flags, each with the place
 * it came from. Everything lives in the configuration's arena. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"
#include "config/options.h"

/* In rising precedence. */
enum source {
    SOURCE_DEFAULT,
    SOURCE_FILE,
    SOURCE_ENVIRONMENT,
    SOURCE_FLAG
};

struct origin {
    enum source source;
    const char *place; /* starts a message: "FILE:LINE", a variable or a flag */
};

struct setting {
    struct setting *next;
    const struct option_spec *option;
    struct origin origin;
    const char *text; /* once parsed: with absolute paths, and without secrets */
    /* Once parsed, for the types that have them. */
    const char *secret;
    int64_t number;
};

struct section {
    struct list link;
    enum section_kind kind;
    const char *name; /* "" for an unnamed one */
    const char *place;
    struct setting *settings;
};

struct document {
    struct arena *arena;
    const char *file_directory; /* absolute; null without a file */
    bool settings_only, socket_only;
    struct list sections;
    struct section *unnamed[SECTION_ROUTE];
    struct buffer warnings; /* lines; the only part outside the arena */
};

/* Has the unnamed sections, all empty. */
struct document *document_new(struct arena *arena, const char *place);

/* These two override what the document holds. They are in ini.c and environment.c. */
bool document_read_file(struct document *document, const char *path, struct error *error);
bool document_read_environment(struct document *document, char *const *environment,
                               struct error *error);

struct section *document_add_section(struct document *document, enum section_kind kind,
                                     struct slice name, const char *place);
struct section *document_find_section(const struct document *document, enum section_kind kind,
                                      struct slice name);
size_t document_count_sections(const struct document *document, enum section_kind kind);

/* Adds or replaces a setting. */
struct setting *document_set(struct document *document, struct section *section,
                             const struct option_spec *option, struct slice text,
                             struct origin origin);

[[gnu::format(printf, 2, 3)]] const char *document_printf(struct document *document,
                                                          const char *format, ...);

/* Adds "PLACE: ..." to the warnings. */
[[gnu::format(printf, 3, 4)]] void document_warn(struct document *document, const char *place,
                                                 const char *format, ...);

/* Null if the section does not hold that option. */
struct setting *section_setting(const struct section *section, const char *name);

/* The same, and null for an empty value too. */
const char *section_text(const struct section *section, const char *name);

/* Appends `[kind]` or `[kind name]`. */
void section_add_title(const struct section *section, struct buffer *out);

/* Sets the error to "PLACE: NAME: ...", and returns false. */
[[gnu::format(printf, 3, 4)]] bool setting_fail(const struct setting *setting, struct error *error,
                                                const char *format, ...);

/* For a setting from `section`'s defaults. */
static inline struct origin section_default_origin(const struct section *section)
{
    return (struct origin){SOURCE_DEFAULT, section->place};
}

#define SECTION_OF(list_link) CONTAINER_OF(list_link, struct section, link)
