#include "report/command.h"

#include "report/log_file.h"
#include "report/print.h"

#include <inttypes.h>

static bool explain_absence(const struct tally *tally, struct error *error)
{
    if (tally->text_lines)
        return error_set(error, "this log has the format text, and a report needs JSON; set "
                                "[log] format = json, and collect it again");
    if (tally->binary_lines)
        return error_set(error, "the input is not UTF-8 text; unless it is gzip, decompress or "
                                "convert it first, as in: zstdcat FILE | idemproxy report");
    return error_set(error,
                     "found no access lines (lines read: %" PRIu64 "); run the daemon with "
                     "--observe and 2>FILE, with [log] access not off, send it requests, and "
                     "give that file",
                     tally->skipped_lines);
}

static bool read_logs(const struct report_command *command, struct tally *tally,
                      struct error *error)
{
    if (!command->file_count && !log_file_read("-", tally, error))
        return false;
    for (size_t i = 0; i < command->file_count; i++)
        if (!log_file_read(command->files[i], tally, error))
            return false;
    return tally->access_lines || explain_absence(tally, error);
}

bool report_command_run(const struct report_command *command, struct buffer *out,
                        struct error *error)
{
    struct tally tally = {};
    bool has_lines = read_logs(command, &tally, error);
    if (has_lines) {
        tally_finish(&tally);
        (command->as_json ? print_report_json : print_report_text)(&tally, out);
    }
    tally_free(&tally);
    return has_lines;
}
