/* From a setting's text to its field. The types are in value*.c and store_url.c. */
#pragma once

#include "config/document.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* One setting while it is parsed. */
struct value {
    struct document *document;
    struct setting *setting;
    const struct option_spec *option;
    void *field; /* null if the option has none */
    /* In the arena, each followed by a NUL; exactly one unless the type is a list. A parser may
     * replace an item with the form in which it should be shown. */
    struct slices items;
};

struct value_type {
    const char *name; /* for the manual */
    bool (*parse)(struct value *value, struct error *error);
    bool is_list;
    bool is_number; /* sets setting->number */
    const struct unit *units;
};

extern const struct value_type type_boolean, type_choice, type_number, type_duration, type_size,
    type_statuses;
extern const struct value_type type_text, type_path, type_secret_file, type_secrets_file,
    type_store_url;
extern const struct value_type type_addresses, type_upstream_urls, type_question_url,
    type_request_target, type_socket, type_cidrs;
extern const struct value_type type_methods, type_header_patterns, type_origins, type_host_header,
    type_docs_url, type_selectors, type_previous_scope, type_path_patterns, type_host_patterns;

/* Parses a setting into its field within `target`. The error says where the setting is. */
bool value_parse(struct document *document, struct setting *setting, void *target,
                 struct error *error);

/* Parses all of a section into `target`. But for a route, it first adds the table's defaults. */
bool value_parse_section(struct document *document, struct section *section, void *target,
                         struct error *error);

/* Adds and parses a default that depends on other settings. */
bool value_derive(struct document *document, struct section *section, const char *name,
                  const char *text, void *target, struct error *error);

/* Whether the value is this word alone, in any case. */
bool value_is(const struct value *value, const char *word);

/* For text that is no setting. A NUL follows the pattern, which is replaced by its normal form. */
bool value_read_duration(struct slice text, int64_t *ms);
bool value_read_path_pattern(struct arena *arena, struct slice *item, struct error *error);

/* The items with commas between, in the arena. */
struct slice value_joined(const struct value *value);

/* A path from the file starts at the file's folder; any other, or with a null `setting`, at the
 * working directory. The result is a fresh copy in the arena. */
const char *value_absolute_path(struct document *document, const struct setting *setting,
                                struct slice path);

struct quantity_text {
    char text[32];
};

/* In the largest unit of a number, size or duration type that leaves no fraction. */
struct quantity_text quantity_format(const struct value_type *type, int64_t amount);
