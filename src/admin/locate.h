/* Which daemon a command is for. */
#pragma once

#include "config/config.h"

#include <limits.h>

/* Gives the path of its admin socket, on which nobody may be listening. */
bool locate_socket(char path[PATH_MAX], const struct config_sources *sources, struct error *error);
