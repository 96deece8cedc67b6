#include "admin/keys_audit.h"

#include "base/log.h"
#include "base/text.h"

#include <pwd.h>

/* Empty for a user without a name, as is common in containers. */
static struct slice user_name(uid_t uid, struct arena *arena)
{
    char space[4096];
    struct passwd entry, *found;
    getpwuid_r(uid, &entry, space, sizeof space, &found);
    return arena_copy(arena, slice_of(found ? found->pw_name : ""));
}

void keys_audit(struct admin_call *call, const char *message, const char *action,
                const struct store_id *id, const struct token *attempt)
{
    char hex[2 * STORE_ID_SIZE], uid[TEXT_NUMBER_SIZE];
    const struct log_field fields[] = {
        {SLICE("action"), slice_of(action), false},
        {SLICE("id"), text_hex(id->bytes, STORE_ID_SIZE, hex), false},
        {SLICE("attempt"), token_text(attempt, &call->arena), false},
        {SLICE("reason"), admin_call_option(call, "reason"), false},
        {SLICE("user"), user_name(call->uid, &call->arena), false},
        {SLICE("uid"), text_number(call->uid, uid), true},
        /* Only the command's word, where the two above are the kernel's. */
        {SLICE("sudo_user"), admin_call_option(call, "sudo-user"), false},
    };
    log_audit(slice_of(message), fields, COUNT_OF(fields));
}
