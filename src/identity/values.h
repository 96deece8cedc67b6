/* The values that one selector finds in a request, in the order they came. */
#pragma once

#include "identity/request_view.h"

struct values {
    const struct request_view *view;
    const struct selector *selector;
    const struct form *form; /* if they are fields */
    size_t position;         /* among the fields or header lines */
    struct slice rest;       /* of a Cookie line, or the only value */
};

/* False, with the cause, if the query or body cannot tell what the selector's values are. */
bool values_open(struct values *values, struct request_view *view, const struct selector *selector,
                 struct error *error);

/* JSON comes in canonical form; a whole query or body and a certificate as a digest in hex. */
bool values_next(struct values *values, struct slice *value);
