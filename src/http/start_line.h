/* The first line of a head, and a request's Host. */
#pragma once

#include "http/message.h"

enum request_line_status {
    REQUEST_LINE_OK,
    REQUEST_LINE_MALFORMED,
    REQUEST_LINE_OTHER_VERSION
};

/* Fills method, target, path and query, and the authority if the target has one. */
enum request_line_status request_line_parse(struct slice line, struct request *request,
                                            bool *is_http_1_0);

/* The same, for a request whose method and target are set. False if either is malformed. */
bool request_parse_target(struct request *request);

/* Fills status and reason. */
bool status_line_parse(struct slice line, struct response *response, bool *is_http_1_0);

/* A host and perhaps a port, as in Host. */
bool authority_is_valid(struct slice authority);
