#include "store/postgres/statements.h"

#include "store/store.h"

/* In these templates `@name` stands for the quoted identifier PREFIX_name, and `#` for the quote
 * around a function's body. */

static const char create_table[] = "CREATE TABLE IF NOT EXISTS @records (\n"
                                   "    id bytea PRIMARY KEY,\n"
                                   "    expires_at timestamptz NOT NULL,\n"
                                   "    value bytea NOT NULL\n"
                                   ")";

static const char create_index[] =
    "CREATE INDEX IF NOT EXISTS @records_expiry ON @records (expires_at)";

/* A function, because its plans are kept without the client's help, and because each statement in
 * it sees what other daemons have just committed. A change to it needs a new name. */
static const char create_function[] =
    "CREATE OR REPLACE FUNCTION @apply_v1(\n"
    "    verbs text[], ids bytea[], starts bytea[], new_values bytea[], ttls_ms bigint[],\n"
    "    may_write boolean, lock_timeout_ms text, skip_locked boolean)\n"
    "RETURNS TABLE (number bigint, kept bytea, remaining_ms bigint, result text)\n"
    "LANGUAGE plpgsql AS #\n"
    "DECLARE\n"
    "    op record;\n"
    "    expiry timestamptz;\n"
    "    moment timestamptz;\n"
    "    returned bigint := 0;\n"
    "BEGIN\n"
    "    IF current_setting('transaction_read_only')::boolean THEN\n"
    "        RAISE read_only_sql_transaction USING MESSAGE = 'the server is read-only';\n"
    "    END IF;\n"
    "    IF current_setting('synchronous_commit') IN ('off', 'local') THEN\n"
    "        PERFORM set_config('synchronous_commit', 'on', true);\n"
    "    END IF;\n"
    "    -- A plan made for the empty table must still suit the full one.\n"
    "    PERFORM set_config('enable_seqscan', 'off', true),\n"
    "            set_config('lock_timeout', lock_timeout_ms, true),\n"
    "            -- A COMMIT that gives up on its standby says so in a warning.\n"
    "            set_config('client_min_messages', 'warning', true),\n"
    "            -- A daemon that is cut off before its COMMIT must not keep its rows locked.\n"
    "            set_config('tcp_keepalives_idle', '5s', true),\n"
    "            set_config('tcp_keepalives_interval', '1s', true),\n"
    "            set_config('tcp_user_timeout', '10s', true);\n"
    "\n"
    "    -- Every batch locks its rows in order of id, so no two deadlock.\n"
    "    FOR op IN SELECT * FROM unnest(verbs, ids, starts, new_values, ttls_ms)\n"
    "        WITH ORDINALITY AS o (verb, id, start, value, ttl_ms, n) ORDER BY o.id, o.n\n"
    "    LOOP\n"
    "        number := op.n;\n"
    "        IF skip_locked THEN\n"
    "            -- Costs a subtransaction for each row, so it is not the usual way.\n"
    "            BEGIN\n"
    "                SELECT one.kept, one.remaining_ms, one.result\n"
    "                    INTO kept, remaining_ms, result\n"
    "                    FROM @apply_v1(ARRAY[op.verb], ARRAY[op.id], ARRAY[op.start],\n"
    "                        ARRAY[op.value], ARRAY[op.ttl_ms], may_write, lock_timeout_ms,\n"
    "                        false) one;\n"
    "            EXCEPTION WHEN lock_not_available THEN\n"
    "                kept := NULL;\n"
    "                result := 'locked';\n"
    "            END;\n"
    "        END IF;\n"
    "\n"
    "        -- Read, then write if the row is still as read; if it is not, again.\n"
    "        FOR attempt IN 1..1000 LOOP\n"
    "            EXIT WHEN skip_locked;\n"
    "            SELECT r.value, r.expires_at INTO kept, expiry\n"
    "                FROM @records r WHERE r.id = op.id;\n"
    "            moment := clock_timestamp();\n"
    "            result := CASE\n"
    "                WHEN expiry IS NULL OR expiry <= moment THEN\n"
    "                    CASE WHEN op.verb IN ('insert', 'put') THEN 'applied' ELSE 'absent' END\n"
    "                WHEN op.verb IN ('insert', 'get') THEN 'found'\n"
    "                WHEN substr(kept, 1, length(op.start)) = op.start THEN 'applied'\n"
    "                ELSE 'found' END;\n"
    "            EXIT WHEN result <> 'applied' OR NOT may_write;\n"
    "\n"
    "            moment := moment + op.ttl_ms * interval '1 millisecond';\n"
    "            IF expiry IS NULL THEN\n"
    "                INSERT INTO @records (id, expires_at, value) VALUES (op.id, moment, "
    "op.value)\n"
    "                    ON CONFLICT (id) DO NOTHING;\n"
    "            ELSIF op.verb = 'delete' THEN\n"
    "                DELETE FROM @records r WHERE r.id = op.id\n"
    "                    AND (r.expires_at, r.value) IS NOT DISTINCT FROM (expiry, kept);\n"
    "            ELSE\n"
    "                UPDATE @records r SET (expires_at, value) = (moment, op.value)\n"
    "                    WHERE r.id = op.id\n"
    "                    AND (r.expires_at, r.value) IS NOT DISTINCT FROM (expiry, kept);\n"
    "            END IF;\n"
    "            EXIT WHEN FOUND;\n"
    "            IF attempt = 1000 THEN\n"
    "                RAISE 'a trigger or row policy keeps the table from changing';\n"
    "            END IF;\n"
    "        END LOOP;\n"
    "\n"
    "        -- The daemon holds all rows at once, so past 16 MiB large values wait their turn.\n"
    "        IF result = 'found' AND returned > 16777216 AND octet_length(kept) > 65536 THEN\n"
    "            result := 'later';\n"
    "        END IF;\n"
    "        IF result <> 'found' THEN\n"
    "            kept := NULL;\n"
    "        ELSE\n"
    "            returned := returned + octet_length(kept);\n"
    "            IF NOT skip_locked THEN\n"
    "                remaining_ms := ceil(date_part('epoch', expiry - moment) * 1000);\n"
    "            END IF;\n"
    "        END IF;\n"
    "        RETURN NEXT;\n"
    "    END LOOP;\n"
    "END\n"
    "#";

/* A restart or a failover brings another postmaster: `apply_v1` fails on a standby, so that one is
 * first seen once it is promoted. Crash recovery under the same postmaster resets the statistics,
 * which were too slow to read before version 15. A pooler may change servers at any time, so each
 * batch looks again, in the statement that writes. */
#define CHECK_SERVER                                                                            \
    "WITH server AS MATERIALIZED (SELECT"                                                       \
    "   (date_part('epoch', pg_postmaster_start_time()) * 1e6)::bigint +"                       \
    "   CASE WHEN current_setting('server_version_num')::int < 150000 THEN 0"                   \
    "   ELSE (date_part('epoch', pg_stat_get_bgwriter_stat_reset_time()) * 1e6)::bigint END"    \
    "   AS id, concat_ws(', ',"                                                                 \
    "     CASE WHEN NOT has_any_column_privilege($10::text, 'INSERT') THEN 'INSERT' END,"       \
    "     CASE WHEN NOT (has_column_privilege($10, 'value', 'UPDATE') AND"                      \
    "                    has_column_privilege($10, 'expires_at', 'UPDATE')) THEN 'UPDATE' END," \
    "     CASE WHEN NOT has_table_privilege($10, 'DELETE') THEN 'DELETE' END) AS lacks)"
#define FROM_BATCH           \
    " FROM server LEFT JOIN" \
    " @apply_v1($1, $2, $3, $4, $5, $6 AND server.id = $9 AND lacks = '', $7, $8) batch ON true"

static const char apply[] = CHECK_SERVER " SELECT batch.*, server.*" FROM_BATCH;

static_assert(POSTGRES_LARGE_VALUE == 4096, "as in `apply_small` and `apply_many`");
static const char apply_small[] = CHECK_SERVER
    " SELECT number, CASE WHEN octet_length(kept) <= 4096 THEN kept END, remaining_ms,"
    "   CASE WHEN octet_length(kept) > 4096 THEN 'later' ELSE result END, server.*" FROM_BATCH;

static const char apply_many[] = CHECK_SERVER
    " SELECT number, CASE WHEN waits THEN NULL ELSE kept END, remaining_ms,"
    "   CASE WHEN waits THEN 'later' ELSE result END, id, lacks"
    " FROM (SELECT batch.*, server.*, octet_length(kept) > 4096 AND sum(octet_length(kept))"
    "   OVER (ORDER BY number) - octet_length(kept) > 1048576 AS waits" FROM_BATCH ") sized";

static_assert(STORE_SCAN_VALUE_SIZE == 2048 && POSTGRES_SCAN_ROWS == 256, "as in `scan`");
static const char scan[] =
    "SELECT id, substr(value, 1, 2048),"
    "       ceil(date_part('epoch', expires_at - clock_timestamp()) * 1000)::bigint"
    " FROM @records WHERE id > $1 ORDER BY id LIMIT 256";

/* Takes 500 rows or 4 MiB. It comes last in its transaction and waits for no row, so it cannot
 * deadlock. */
static const char sweep[] =
    "WITH due AS (SELECT id, pg_column_size(value) AS size FROM @records WHERE expires_at <= now()"
    "             ORDER BY expires_at LIMIT 500 FOR UPDATE SKIP LOCKED),"
    " tally AS (SELECT id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size < 4194304 AS fits"
    "           FROM due),"
    " gone AS (DELETE FROM @records WHERE id = ANY (ARRAY(SELECT id FROM tally WHERE fits)))"
    " SELECT count(*) = 500 OR bool_or(NOT fits) IS TRUE FROM tally";

static void add_identifier(struct buffer *sql, const char *prefix, struct slice name)
{
    buffer_add_byte(sql, '"');
    for (const char *c = prefix; *c; c++)
        buffer_add(sql, *c == '"' ? SLICE("\"\"") : (struct slice){c, 1});
    buffer_printf(sql, "_%.*s\"", SLICE_ARGS(name));
}

/* A quote that is longer than the prefix cannot occur in it. */
static void add_body_quote(struct buffer *sql, const char *prefix)
{
    buffer_add_byte(sql, '$');
    for (size_t i = strchr(prefix, '$') ? strlen(prefix) : 0; i > 0; i--)
        buffer_add_byte(sql, '_');
    buffer_add_byte(sql, '$');
}

static const char *expand(const char *template, const char *prefix, struct arena *arena)
{
    struct buffer sql = {};
    for (const char *c = template; *c; c++) {
        if (*c == '@') {
            struct slice name = {c + 1, strcspn(c + 1, " (\n")};
            add_identifier(&sql, prefix, name);
            c += name.size;
        } else if (*c == '#') {
            add_body_quote(&sql, prefix);
        } else {
            buffer_add_byte(&sql, *c);
        }
    }
    const char *text = arena_copy(arena, buffer_slice(&sql)).data;
    buffer_free(&sql);
    return text;
}

struct postgres_statements postgres_statements_for(const char *prefix, struct arena *arena)
{
    return (struct postgres_statements){
        .schema = {expand(create_table, prefix, arena), expand(create_index, prefix, arena),
                   expand(create_function, prefix, arena)},
        .table = expand("@records", prefix, arena),
        .apply = expand(apply, prefix, arena),
        .apply_small = expand(apply_small, prefix, arena),
        .apply_many = expand(apply_many, prefix, arena),
        .scan = expand(scan, prefix, arena),
        .sweep = expand(sweep, prefix, arena),
    };
}
