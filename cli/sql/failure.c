/* Hands the shell's failures to SQLite. */
#include "cli/sql/sql.h"

int sql_fail(sqlite3_vtab *base)
{
    sqlite3_free(base->zErrMsg);
    base->zErrMsg = sqlite3_mprintf("%s", failure_message());
    return SQLITE_ERROR;
}
