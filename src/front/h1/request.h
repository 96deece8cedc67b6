/* Turns a head's raw bytes into a request, or says why it must be refused. */
#pragma once

#include "front/checks.h"
#include "front/h1/client.h"

/* Sets *size to that of the head that `input` starts with, or to 0 if more must come. */
bool request_find_head(struct client_conn *client, struct slice input, size_t *size,
                       struct refusal *refusal);

/* Fills `request`, and prepares the client's stream for the body. */
bool request_parse_head(struct client_conn *client, struct slice head, struct request *request,
                        struct arena *arena, struct refusal *refusal);

/* For a framing that has failed. */
struct refusal request_framing_refusal(const struct framing *framing);
