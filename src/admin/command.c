/* The grammar of the commands. What their values mean is for the daemon to judge. */
#include "admin/command.h"

static const struct syntax {
    const char *first, *second;
    bool takes_id;
    const char *options;
} syntaxes[] = {
    {"reload", nullptr, false, "socket"},
    {"keys", "list", false, "socket, json, state, status, since, path, request-id, attempt"},
    {"keys", "show", true, "socket, json, key, path, method, header, user, body-file"},
    {"keys", "release", true, "socket, force, reason, attempt"},
    {"keys", "resolve", true, "socket, force, reason, attempt, status, header, body-file"},
    {"keys", "erase", true, "socket, reason, attempt"},
};

bool command_add_word(struct admin_command *command, const char *word, struct error *error)
{
    if (command->word_count == COUNT_OF(command->words))
        return error_set(error, "too many arguments: a command needs one id at most");
    command->words[command->word_count++] = word;
    return true;
}

bool command_add_option(struct admin_command *command, const char *name, const char *value,
                        struct error *error)
{
    bool may_repeat =
        strcmp(name, "header") == 0 || strcmp(name, "key") == 0 || strcmp(name, "user") == 0;
    if (!may_repeat && command_option(command, name))
        return error_set(error, "--%s is given twice", name);
    if (command->option_count == COMMAND_MAX_OPTIONS)
        return error_set(error, "there are more than %d options", COMMAND_MAX_OPTIONS);
    command->options[command->option_count].name = name;
    command->options[command->option_count++].value = value ? value : "";
    return true;
}

const char *command_option(const struct admin_command *command, const char *name)
{
    for (size_t i = 0; i < command->option_count; i++)
        if (strcmp(command->options[i].name, name) == 0)
            return command->options[i].value;
    return nullptr;
}

static const struct syntax *find_syntax(const struct admin_command *command)
{
    const char *second = command->word_count > 1 ? command->words[1] : "";
    for (const struct syntax *syntax = syntaxes; syntax < syntaxes + COUNT_OF(syntaxes); syntax++)
        if (strcmp(syntax->first, command->words[0]) == 0 &&
            (!syntax->second || strcmp(syntax->second, second) == 0))
            return syntax;
    return nullptr;
}

static bool syntax_takes(const struct syntax *syntax, const char *name)
{
    for (struct slice rest = slice_of(syntax->options), item; slice_next_item(&rest, &item);)
        if (slice_equal(item, slice_of(name)))
            return true;
    return false;
}

bool command_is_bulk(const struct admin_command *command)
{
    return command->word_count > 2 && strcmp(command->words[2], "-") == 0;
}

static bool check_bulk(const struct admin_command *command, const struct syntax *syntax,
                       struct error *error)
{
    const char *body_file = command_option(command, "body-file");
    if (!syntax_takes(syntax, "attempt"))
        return error_set(error, "`%s` needs an id, not -", syntax->second);
    if (command_option(command, "attempt"))
        return error_set(error, "with -, each line has its attempt, so leave out --attempt");
    if (body_file && strcmp(body_file, "-") == 0)
        return error_set(error, "standard input cannot be both the lines and --body-file");
    return true;
}

bool command_check(const struct admin_command *command, struct error *error)
{
    if (!command->word_count)
        return !command->option_count ||
               error_set(error, "--%s goes with `idemproxy keys`", command->options[0].name);
    const struct syntax *syntax = find_syntax(command);
    if (!syntax)
        return error_set(error, "`keys` needs list, show, release, resolve or erase");

    const char *verb = syntax->second ? syntax->second : syntax->first;
    for (size_t i = 0; i < command->option_count; i++)
        if (!syntax_takes(syntax, command->options[i].name))
            return error_set(error, "`%s` does not take --%s", verb, command->options[i].name);

    bool by_key = command_option(command, "key");
    bool has_id = command->word_count > (syntax->second ? 2U : 1U);
    if (has_id && (by_key || !syntax->takes_id))
        return error_set(error, "`%s` takes no id%s", verb, by_key ? " with --key" : "");
    if (!has_id && !by_key && syntax->takes_id)
        return error_set(error, "`%s` needs one id", verb);
    if (syntax_takes(syntax, "key") && by_key != (command_option(command, "path") != nullptr))
        return error_set(error, "--key and --path go together");
    if (command_is_bulk(command))
        return check_bulk(command, syntax, error);
    if (strcmp(verb, "resolve") == 0 && !command_option(command, "status"))
        return error_set(error, "`%s` needs --status", verb);
    return true;
}
