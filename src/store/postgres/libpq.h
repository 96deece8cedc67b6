/* libpq, loaded only by a daemon that uses it. With the Kerberos, LDAP and GnuTLS libraries that it
 * brings, it would be a third of every other daemon's memory. */
#pragma once

#include "base/error.h"

#include <libpq-fe.h>

/* clang-format off */
#define LIBPQ_FUNCTIONS(X) \
    X(PQclear) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) X(PQconsumeInput) \
    X(PQenterPipelineMode) X(PQerrorMessage) X(PQfinish) X(PQflush) X(PQfreemem) X(PQgetResult) \
    X(PQgetlength) X(PQgetvalue) X(PQisBusy) X(PQntuples) X(PQpipelineSync) \
    X(PQresultErrorField) X(PQresultErrorMessage) X(PQresultMemorySize) X(PQresultStatus) \
    X(PQsendQueryParams) X(PQsetNoticeReceiver) X(PQsetnonblocking) X(PQsocket) X(PQsslStruct) \
    X(PQstatus)
/* clang-format on */

struct libpq {
#define DECLARE(name) typeof(name) *(name);
    LIBPQ_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* Usable once libpq_load() has succeeded. */
extern struct libpq libpq;

bool libpq_load(struct error *error);
