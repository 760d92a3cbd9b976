#include "net/cluster/postgres.h"

#include "base/cpu.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>

enum { MOST_VALUES = 16, MOST_OPTIONS = 96, TEXT_SIZE = 4096 };

void orr_pg_close(orr_pg *pg)
{
    PQclear(pg->result);
    PQfinish(pg->connection);
    pg->result = NULL;
    pg->connection = NULL;
    ORR_VEC_FREE(&pg->prepared);
}

/* Requests */

/* `reason` may be the connection's own. */
static orr_status give_up(orr_pg *pg, const char *reason)
{
    orr_address_fail(pg->address, ORR_UNREACHABLE, reason);
    orr_pg_close(pg);
    return ORR_UNREACHABLE;
}

static orr_status await_socket(orr_pg *pg, short events)
{
    struct pollfd wanted = {PQsocket(pg->connection), events, 0};
    const double patient = orr_now() + pg->patience;
    const double deadline = pg->deadline > 0 ? ORR_MIN(pg->deadline, patient) : patient;
    int ready;
    do {
        ready = poll(&wanted, 1, (int)(ORR_MAX(deadline - orr_now(), 0.0) * 1000));
    } while (ready < 0 && errno == EINTR);
    if (ready <= 0) {
        return give_up(pg, "the server has stopped answering, or waits for a synchronous replica");
    }
    return PQconsumeInput(pg->connection) ? ORR_OK : give_up(pg, PQerrorMessage(pg->connection));
}

static orr_status refusal_of(orr_pg *pg)
{
    static const struct {
        char code[6];
        orr_status status;
    } known[] = {{"42501", ORR_DENIED}, {"53100", ORR_FULL},     {"42P01", ORR_NOT_FOUND},
                 {"55P03", ORR_BUSY},   {"40001", ORR_CONFLICT}, {"42P07", ORR_EXISTS}};
    const char *code = PQresultErrorField(pg->result, PG_DIAG_SQLSTATE);
    /* Not its details, which may quote a row. */
    const char *reason = PQresultErrorField(pg->result, PG_DIAG_MESSAGE_PRIMARY);
    for (size_t at = 0; code != NULL && reason != NULL && at < ORR_COUNT_OF(known); at++) {
        if (strcmp(code, known[at].code) == 0) {
            return orr_address_fail(pg->address, known[at].status, reason);
        }
    }
    /* A new connection finds the primary again, if this one has become a replica. */
    return give_up(pg, reason != NULL ? reason : PQerrorMessage(pg->connection));
}

/* Follows the PQsend call that gave `was_sent`. The commit is known only once all results are in,
 * and the last of them counts, since an error ends a request. */
static orr_status finish(orr_pg *pg, int was_sent)
{
    PQclear(pg->result);
    pg->result = NULL;
    pg->was_warned = false;
    for (int is_left = 1; is_left != 0;) {
        is_left = was_sent ? PQflush(pg->connection) : -1;
        ORR_TRY(is_left < 0 ? give_up(pg, PQerrorMessage(pg->connection)) : ORR_OK);
        ORR_TRY(is_left > 0 ? await_socket(pg, POLLIN | POLLOUT) : ORR_OK);
    }
    if (pg->meanwhile != NULL) {
        pg->meanwhile(pg->context);
    }
    for (;;) {
        while (PQisBusy(pg->connection)) {
            ORR_TRY(await_socket(pg, POLLIN));
        }
        PGresult *next = PQgetResult(pg->connection);
        if (next == NULL) {
            break;
        }
        PQclear(pg->result);
        pg->result = next;
    }
    const ExecStatusType outcome = PQresultStatus(pg->result);
    if (outcome != PGRES_COMMAND_OK && outcome != PGRES_TUPLES_OK) {
        return refusal_of(pg);
    }
    return pg->was_warned ? give_up(pg, "a commit was not confirmed by the synchronous replica")
                          : ORR_OK;
}

/* Cancelling a commit that waits for a replica gives success, and one of these warnings. */
static void receive_notice(void *context, const PGresult *notice)
{
    const char *function = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
    ((orr_pg *)context)->was_warned |= function != NULL && strncmp(function, "SyncRep", 7) == 0;
}

/* Tables are named by numbers alone, so no text of a user's is ever a part of a statement. */
static orr_status expand(const orr_pg *pg, const char *text, int64_t shelf, char out[TEXT_SIZE])
{
    enum { LONGEST_NUMBER = 21 };
    size_t length = 0;
    if (pg->connection == NULL) {
        return ORR_FAIL(ORR_UNREACHABLE, "PostgreSQL: the connection is lost");
    }
    for (; *text != '\0' && length < TEXT_SIZE - LONGEST_NUMBER; text++) {
        if (*text == '#' || *text == '^') {
            length += (size_t)snprintf(out + length, LONGEST_NUMBER, "%" PRId64,
                                       *text == '#' ? pg->zone : shelf);
        } else {
            out[length++] = *text;
        }
    }
    ORR_ASSERT(*text == '\0');
    out[length] = '\0';
    return ORR_OK;
}

orr_status orr_pg_script(orr_pg *pg, const char *text, int64_t shelf)
{
    char expanded[TEXT_SIZE];
    ORR_TRY(expand(pg, text, shelf, expanded));
    return finish(pg, PQsendQuery(pg->connection, expanded));
}

static orr_status prepare(orr_pg *pg, orr_prepared statement, const Oid *types, size_t count,
                          orr_name *name)
{
    size_t at = 0;
    while (at < pg->prepared.count && (pg->prepared.items[at].text != statement.text ||
                                       pg->prepared.items[at].shelf != statement.shelf)) {
        at++;
    }
    snprintf(name->text, sizeof name->text, "s%zu", at);
    if (at < pg->prepared.count) {
        return ORR_OK;
    }
    char expanded[TEXT_SIZE];
    ORR_TRY(expand(pg, statement.text, statement.shelf, expanded));
    ORR_TRY(ORR_VEC_RESERVE(pg->heap, &pg->prepared, 1));
    ORR_TRY(finish(pg, PQsendPrepare(pg->connection, name->text, expanded, (int)count, types)));
    ORR_VEC_PUSH(&pg->prepared, statement);
    return ORR_OK;
}

orr_status orr_pg_run(orr_pg *pg, const char *text, int64_t shelf, const orr_pg_value *values,
                      size_t count)
{
    Oid types[MOST_VALUES] = {0};
    uint64_t numbers[MOST_VALUES];
    const char *bytes[MOST_VALUES] = {0};
    int sizes[MOST_VALUES] = {0};
    int formats[MOST_VALUES] = {0};
    orr_name name;
    ORR_ASSERT(count <= MOST_VALUES);
    for (size_t at = 0; at < count; at++) {
        const bool is_number = values[at].bytes == NULL;
        numbers[at] = htobe64(values[at].number);
        types[at] = values[at].type;
        bytes[at] = is_number ? (const char *)&numbers[at] : values[at].bytes;
        sizes[at] = (int)(is_number ? sizeof numbers[at] : values[at].size);
        formats[at] = 1;
    }
    ORR_TRY(prepare(pg, (orr_prepared){text, shelf}, types, count, &name));
    return finish(
        pg, PQsendQueryPrepared(pg->connection, name.text, (int)count, bytes, sizes, formats, 1));
}

orr_status orr_pg_set(orr_pg *pg, const char *name, orr_pg_value value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, (int64_t)value.number);
    return ORR_PG_RUN(pg, "SELECT set_config('orrery.' || $1, $2, false)", orr_pg_text(name),
                      value.bytes != NULL ? value : orr_pg_text(digits));
}

/* Connecting */

typedef struct option_list {
    const char *keywords[MOST_OPTIONS + 1];
    const char *values[MOST_OPTIONS + 1];
    size_t count;
    char timeout[16];
} option_list;

static void add_option(option_list *list, const char *keyword, const char *value)
{
    if (value != NULL && list->count < MOST_OPTIONS) {
        list->keywords[list->count] = keyword;
        list->values[list->count++] = value;
    }
}

/* The last value of a keyword counts, so the caller's come after the defaults. */
static void list_options(const orr_pg *pg, option_list *list)
{
    *list = (option_list){0};
    snprintf(list->timeout, sizeof list->timeout, "%d", (int)ORR_MAX(floor(pg->patience), 2.0));
    add_option(list, "connect_timeout", list->timeout);
    add_option(list, "fallback_application_name", "orrery");
    add_option(list, "target_session_attrs", "read-write");
    for (const PQconninfoOption *option = pg->address->options; option->keyword != NULL; option++) {
        add_option(list, option->keyword, option->val);
    }
    add_option(list, "client_encoding", "UTF8");
}

/* Whatever the server or the role has been given. A shelf's plan is made while that is empty, and
 * must still suit it when it is full. */
static const char settle_session[] =
    "SELECT set_config('search_path', quote_ident($1), false),"
    " set_config('synchronous_commit', CASE current_setting('synchronous_commit')"
    "  WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false),"
    " set_config('default_transaction_isolation', 'read committed', false),"
    " set_config('client_min_messages', 'warning', false),"
    " set_config('statement_timeout', '0', false), set_config('lock_timeout', '200ms', false),"
    " set_config('plan_cache_mode', 'force_generic_plan', false),"
    " set_config('enable_seqscan', 'off', false), set_config('jit', 'off', false)";

/* libpq tells why the server refused only in a verbose message. That also says where in the
 * server's source, which is left out. */
static orr_status fail_to_connect(orr_pg *pg)
{
    /* The role, the password, a privilege and the database. */
    static const char *const denials[] = {" 28000: ", " 28P01: ", " 42501: ", " 3D000: "};
    char reason[TEXT_SIZE];
    snprintf(reason, sizeof reason, "%s", PQerrorMessage(pg->connection));
    bool is_denied = PQconnectionNeedsPassword(pg->connection);
    for (size_t at = 0; at < ORR_COUNT_OF(denials); at++) {
        is_denied |= strstr(reason, denials[at]) != NULL;
    }
    for (char *place; (place = strstr(reason, "\nLOCATION:")) != NULL;) {
        const char *rest = strchrnul(place + 1, '\n');
        memmove(place, rest, strlen(rest) + 1);
    }
    orr_pg_close(pg);
    return orr_address_fail(pg->address, is_denied ? ORR_DENIED : ORR_UNREACHABLE, reason);
}

orr_status orr_pg_connect(orr_pg *pg)
{
    option_list list;
    orr_pg_close(pg);
    list_options(pg, &list);
    /* libpq prints what the server says at the start, unless it has a receiver by then. The reset
     * then connects as PQconnectdb() would: PQconnectPoll() never passes over a silent host. */
    pg->connection = PQconnectStartParams(list.keywords, list.values, 0);
    PQsetNoticeReceiver(pg->connection, receive_notice, pg);
    PQsetErrorVerbosity(pg->connection, PQERRORS_VERBOSE);
    if (PQstatus(pg->connection) != CONNECTION_BAD) {
        PQreset(pg->connection);
    }
    if (PQstatus(pg->connection) != CONNECTION_OK || PQsetnonblocking(pg->connection, 1) != 0) {
        return fail_to_connect(pg);
    }
    PQsetErrorVerbosity(pg->connection, PQERRORS_DEFAULT);
    const orr_status status = ORR_PG_RUN(pg, settle_session, orr_pg_text(pg->address->schema.text));
    if (status != ORR_OK) {
        orr_pg_close(pg);
    }
    return status;
}

/* Values */

typedef struct array_head {
    uint32_t dimensions;
    uint32_t has_nulls;
    uint32_t type;
    uint32_t count;
    uint32_t first;
} array_head;

orr_status orr_pg_array_add(orr_heap *heap, orr_pg_array *array, orr_pg_value value)
{
    const uint64_t number = htobe64(value.number);
    const size_t size = value.bytes != NULL ? value.size : sizeof number;
    orr_encoder out = {heap, &array->bytes,
                       ORR_VEC_EXTEND(heap, &array->bytes, sizeof(array_head))};
    orr_put_u32(&out, htobe32((uint32_t)size));
    orr_put(&out, value.bytes != NULL ? value.bytes : &number, size);
    array->count++;
    return out.status;
}

orr_pg_value orr_pg_array_value(orr_pg_array *array)
{
    static const struct {
        Oid type;
        Oid of_array;
        uint8_t empty[12];
    } kinds[] = {{ORR_PG_BYTEA, 1001, {[11] = ORR_PG_BYTEA}},
                 {ORR_PG_TEXT, 1009, {[11] = ORR_PG_TEXT}},
                 {ORR_PG_BIGINT, 1016, {[11] = ORR_PG_BIGINT}}};
    size_t kind = 0;
    while (kind + 1 < ORR_COUNT_OF(kinds) && kinds[kind].type != array->type) {
        kind++;
    }
    if (array->count == 0) {
        return (orr_pg_value){kinds[kind].of_array, kinds[kind].empty, sizeof kinds[kind].empty, 0};
    }
    const array_head head = {htobe32(1), 0, htobe32(array->type), htobe32(array->count),
                             htobe32(1)};
    memcpy(array->bytes.items, &head, sizeof head);
    return (orr_pg_value){kinds[kind].of_array, array->bytes.items, array->bytes.count, 0};
}

orr_byte_reader orr_pg_next_bytes(orr_pg_row *row)
{
    const int column = row->column++;
    return (orr_byte_reader){(const uint8_t *)PQgetvalue(row->result, row->row, column),
                             (size_t)PQgetlength(row->result, row->row, column), false};
}

uint64_t orr_pg_next_number(orr_pg_row *row)
{
    const orr_byte_reader in = orr_pg_next_bytes(row);
    uint64_t number = 0;
    for (size_t at = 0; at < in.left; at++) {
        number = number << 8 | in.at[at];
    }
    return number;
}

orr_name orr_pg_next_name(orr_pg_row *row)
{
    const orr_byte_reader in = orr_pg_next_bytes(row);
    orr_name name = {0};
    memcpy(name.text, in.at, ORR_MIN(in.left, sizeof name.text - 1));
    return name;
}

double orr_pg_next_seconds(orr_pg_row *row)
{
    return (double)(int64_t)orr_pg_next_number(row) / 1e6;
}
