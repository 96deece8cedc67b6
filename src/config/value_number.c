/* Switches, choices, quantities and status codes. */
#include "config/value.h"

#include "engine/policy.h"
#include "http/headers.h"

#include <inttypes.h>
#include <stdio.h>

/* Lists of them end with a null name. The first spelling of a factor is the one that is printed. */
struct unit {
    const char *name;
    int64_t factor;
};

static const struct unit no_units[] = {{"", 1}, {}};
static const struct unit time_units[] = {
    {"d", DAY}, {"h", HOUR}, {"m", MINUTE}, {"s", SECOND}, {"ms", 1}, {"", SECOND}, {}};
static const struct unit size_units[] = {{"GiB", GIB}, {"MiB", MIB}, {"KiB", KIB},
                                         {"", 1},      {"G", GIB},   {"M", MIB},
                                         {"K", KIB},   {"B", 1},     {}};

static bool store_number(struct value *value, int64_t number)
{
    value->setting->number = number;
    if (value->option->size == sizeof(bool))
        *(bool *)value->field = number;
    else if (value->option->size == sizeof(int))
        *(int *)value->field = (int)number;
    else
        *(int64_t *)value->field = number;
    return true;
}

/* The value's position in a comma-separated list of words, or -1. */
static int find_choice(const struct value *value, struct slice choices)
{
    struct slice choice;
    for (int position = 0; slice_next_item(&choices, &choice); position++)
        if (slice_equal_nocase(value->items.items[0], choice))
            return position;
    return -1;
}

static bool parse_boolean(struct value *value, struct error *error)
{
    int position = find_choice(value, SLICE("off, on, false, true, no, yes, 0, 1"));
    if (position < 0)
        return error_set(error, "\"%s\" is neither on nor off", value->setting->text);
    return store_number(value, position % 2);
}

static bool parse_choice(struct value *value, struct error *error)
{
    int position = find_choice(value, slice_of(value->option->choices));
    if (position < 0)
        return error_set(error, "\"%s\" is not one of: %s", value->setting->text,
                         value->option->choices);
    return store_number(value, position);
}

struct quantity_text quantity_format(const struct value_type *type, int64_t amount)
{
    struct quantity_text result = {"0"};
    const struct unit *unit = type->units;
    while (amount % unit->factor)
        unit++;
    if (amount)
        snprintf(result.text, sizeof result.text, "%" PRId64 "%s", amount / unit->factor,
                 unit->name);
    return result;
}

static struct slice take_digits(struct slice *text)
{
    size_t size = 0;
    while (size < text->size && ascii_is_digit(text->data[size]))
        size++;
    struct slice digits = slice_first(*text, size);
    *text = slice_after(*text, size);
    return digits;
}

static const struct unit *find_unit(const struct unit *units, struct slice name)
{
    if (units == time_units && slice_equal(name, SLICE("M")))
        return nullptr; /* minutes or months? */
    while (units->name && !slice_equal_nocase(name, slice_of(units->name)))
        units++;
    return units->name ? units : nullptr;
}

/* Too large an amount becomes INT64_MAX. At most two decimals, as 1.000 may mean a thousand. */
static bool read_quantity(struct slice text, const struct unit *units, int64_t *amount)
{
    struct slice digits = take_digits(&text), decimals = SLICE("0");
    if (units != no_units && slice_starts_with(text, SLICE("."))) {
        text = slice_after(text, 1);
        decimals = take_digits(&text);
    }
    const struct unit *unit = find_unit(units, slice_trim(text));
    int64_t whole, fraction;
    if (!digits.size || !unit || decimals.size > 2 || !slice_to_number(decimals, &fraction))
        return false;

    if (!slice_to_number(digits, &whole) || whole >= INT64_MAX / unit->factor)
        *amount = INT64_MAX;
    else
        *amount = whole * unit->factor + fraction * unit->factor / (decimals.size == 1 ? 10 : 100);
    return true;
}

bool value_read_duration(struct slice text, int64_t *ms)
{
    return read_quantity(text, time_units, ms);
}

static bool parse_quantity(struct value *value, struct error *error)
{
    const struct option_spec *option = value->option;
    const struct value_type *type = option->type;
    const char *text = value->setting->text;
    const char *or_else = option->word ? ", or " : "", *word = option->word ? option->word : "";
    if (option->word && value_is(value, option->word))
        return store_number(value, option->word_value);

    int64_t amount;
    if (!read_quantity(slice_of(text), type->units, &amount))
        return error_set(error, "\"%s\" is not a %s%s%s%s", text, type->name,
                         type == &type_duration ? " such as 500ms, 30s, 15m, 12h or 7d"
                         : type == &type_size   ? " such as 512, 64KiB, 8MiB or 1GiB"
                                                : "",
                         or_else, word);
    if (amount < option->min || amount > option->max)
        return error_set(error, "%s is out of range: it takes %s to %s%s%s", text,
                         quantity_format(type, option->min).text,
                         quantity_format(type, option->max).text, or_else, word);
    return store_number(value, amount);
}

static bool read_status_rule(const struct option_spec *option, struct slice item,
                             struct status_rule *rule, struct error *error)
{
    struct slice rest = item, status = slice_trim(slice_cut(&rest, '+'));
    bool is_class = slice_matches(status, SLICE("*xx"));
    int64_t first;
    if (status.size != 3 || !slice_to_number(slice_first(status, is_class ? 1 : 3), &first))
        return error_set(error,
                         "\"%s\" is not a status such as 429, a class such as 5xx, either with a "
                         "header as in 503+Retry-After, self-redirect, default, or none by itself",
                         item.data);
    first *= is_class ? 100 : 1;
    if (first / 100 == 2 && first < option->min)
        return error_set(error,
                         "%s means that the request took effect, so each retry would run it again; "
                         "to free one key, have the upstream send Idempotency-Record: release",
                         item.data);
    if (first < option->min || first > option->max)
        return error_set(error, "%s is out of range: it takes %" PRId64 " to %" PRId64, item.data,
                         option->min, option->max);

    *rule = (struct status_rule){(int)first, (int)first + (is_class ? 99 : 0), slice_trim(rest)};
    /* + and * may be in a name, but here they were meant as "and" and "any". */
    if (strchr(item.data, '+') &&
        (!http_is_token(rule->header) || strpbrk(rule->header.data, "+*")))
        return error_set(error,
                         "in \"%s\", one header's whole name must follow the +, without a value",
                         item.data);
    return true;
}

static bool parse_statuses(struct value *value, struct error *error)
{
    struct status_list *list = value->field;
    *list = (struct status_list){};
    if (value_is(value, "none"))
        return true;

    list->rules = arena_alloc(value->document->arena, value->items.count * sizeof *list->rules);
    for (size_t i = 0; i < value->items.count; i++) {
        struct slice item = value->items.items[i];
        if (slice_equal_nocase(item, SLICE("self-redirect")))
            list->has_self_redirect = true;
        else if (!read_status_rule(value->option, item, &list->rules[list->count++], error))
            return false;
    }
    return true;
}

const struct value_type type_boolean = {"`on` or `off`", parse_boolean, .is_number = true};
const struct value_type type_choice = {"choice", parse_choice, .is_number = true};
const struct value_type type_number = {"number", parse_quantity, .is_number = true,
                                       .units = no_units};
const struct value_type type_duration = {"duration", parse_quantity, .is_number = true,
                                         .units = time_units};
const struct value_type type_size = {"size", parse_quantity, .is_number = true,
                                     .units = size_units};
const struct value_type type_statuses = {"list of statuses, or `none`", parse_statuses,
                                         .is_list = true};
