/* The hidden column by which a statement asks for disabled entities. */
#include "cli/sql/sql.h"

#include <string.h>

/* SQLite asks this of every column that a statement names, before it optimises any away. */
static int note_column(void *context, int action, const char *table_name, const char *column,
                       const char *database, const char *view)
{
    (void)database, (void)view;
    if (action == SQLITE_READ && strcmp(column, DISABLED_COLUMN) == 0) {
        map_put(&((session *)context)->sql_disabled, table_name, 0);
    }
    return SQLITE_OK;
}

int sql_watch_disabled(session *shell)
{
    return sqlite3_set_authorizer(shell->sql, note_column, shell);
}

uint32_t sql_disabled_flags(const session *shell, const char *table_name)
{
    size_t unused;
    return map_get(&shell->sql_disabled, table_name, &unused) ? ORR_WITH_DISABLED : 0;
}

bool sql_result_disabled(session *shell, sqlite3_context *context, orr_entity entity)
{
    uint32_t disabled;
    TRY(succeeded(orr_disabled_of(shell->txn, entity, &disabled)));
    sqlite3_result_int(context, disabled != 0);
    return true;
}
