#include "tests/cluster/sql.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

test_schema sql_fresh_schema(void)
{
    static atomic_uint count;
    test_schema schema;
    snprintf(schema.name, sizeof schema.name, "test_%d_%lld_%u", getpid(), (long long)time(NULL),
             count++);
    return schema;
}

PGconn *sql_connect(const test_address *address, const char *schema)
{
    PGconn *session = PQconnectdb(address->connection);
    EXPECT_MSG(PQstatus(session) == CONNECTION_OK, "%s", PQerrorMessage(session));
    char *quoted = PQescapeIdentifier(session, schema, strlen(schema));
    EXPECT(quoted != NULL);
    sql_run(session, "SET client_min_messages = error; SET search_path = %s", quoted);
    PQfreemem(quoted);
    return session;
}

__attribute__((format(printf, 2, 0))) static PGresult *execute(PGconn *session, const char *format,
                                                               va_list arguments)
{
    char *text;
    EXPECT(vasprintf(&text, format, arguments) >= 0);
    PGresult *result = PQexec(session, text);
    const ExecStatusType status = PQresultStatus(result);
    EXPECT_MSG(status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK, "%s: %s", text,
               PQerrorMessage(session));
    free(text);
    return result;
}

void sql_run(PGconn *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PQclear(execute(session, format, arguments));
    va_end(arguments);
}

int64_t sql_number(PGconn *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PGresult *result = execute(session, format, arguments);
    va_end(arguments);
    EXPECT_MSG(PQntuples(result) == 1, "%s gave %d rows", format, PQntuples(result));
    const char *value = PQgetvalue(result, 0, 0);
    const int64_t number = strcmp(value, "t") == 0 ? 1 : strtoll(value, NULL, 10);
    PQclear(result);
    return number;
}

PGresult *sql_rows(PGconn *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PGresult *result = execute(session, format, arguments);
    va_end(arguments);
    return result;
}
