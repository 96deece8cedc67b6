/* Reminds a store that forgets. When a server turns up that this daemon has not met, new claims are
 * held, the daemon writes its history back, and it waits until the others have done the same. */
#pragma once

#include "store/store.h"

struct recovery;

/* One for each store, before any other session. Null if the store cannot forget, or `remember`
 * is 0. */
struct recovery *recovery_start(struct loop *loop, struct store *store, size_t remember);

/* Takes null too. */
void recovery_stop(struct recovery *recovery);
