/* Counts a front's connections, and stops accepting while there are too many. Those not accepted
 * wait in the kernel's queue. */
#pragma once

#include "front/internal.h"

void admission_init(struct front *front);

void admission_add_listener(struct front *front, struct front_listener *listener);

/* accept() has failed with `error`, an errno. */
void admission_back_off(struct front *front, int error);

void admission_add(struct front *front, struct front_connection *connection);

/* After the last one of a draining front, this calls `on_drained`. */
void admission_remove(struct front *front, struct front_connection *connection);

/* Each stream that runs beside another on its connection counts as a connection of its own.
 * Returns false if there is no room. */
bool admission_add_stream(struct front *front);
void admission_remove_stream(struct front *front);
