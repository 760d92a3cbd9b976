/* The hidden column by which a statement asks for disabled entities. */
#include "cli/sql/sql.h"

#include <string.h>

void sql_note_column(session *shell, const char *table_name, const char *column)
{
    if (strcmp(column, DISABLED_COLUMN) == 0) {
        map_put(&shell->sql_disabled, table_name, 0);
    }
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
