#include "schema/catalog_send.h"

#include "schema/send_rules.h"

static bool has_table(orr_sql *sql)
{
    return orr_sql_row(
        sql, orr_sql_start(sql, "SELECT 1 FROM sqlite_master WHERE name = 'send_rules'", ""));
}

void orr_send_rows_delete_above(orr_sql *sql, uint64_t generation)
{
    if (has_table(sql)) {
        ORR_SQL_RUN(sql, "DELETE FROM send_rules WHERE generation > ?", "l", generation);
    }
}

void orr_send_rows_write(orr_sql *sql, const orr_schema *schema)
{
    static const orr_send_rule none;
    const orr_send_span rules = orr_schema_send_rules(schema);
    orr_sql_script(sql,
                   "CREATE TABLE IF NOT EXISTS send_rules(generation INTEGER, position INTEGER,"
                   " component TEXT, field TEXT, sent_to TEXT, step REAL,"
                   " PRIMARY KEY(generation, position)) WITHOUT ROWID");
    for (uint32_t at = 0; at < ORR_MAX(rules.count, 1); at++) {
        const orr_send_rule *rule = at < rules.count ? &rules.items[at] : &none;
        ORR_SQL_RUN(sql, "INSERT INTO send_rules VALUES(?, ?, ?, ?, ?, ?)", "lutttd",
                    schema->generation, at, rule->component, rule->field,
                    orr_choice_word(ORR_CHOICE_SEND, rule->to), rule->step);
    }
}

bool orr_send_rows_hold(orr_sql *sql, const orr_schema *schema)
{
    const orr_send_span rules = orr_schema_send_rules(schema);
    if (!has_table(sql)) {
        return rules.count == 0;
    }
    sqlite3_stmt *row = orr_sql_start(
        sql,
        "SELECT component, field, sent_to, step FROM send_rules WHERE component IS NOT NULL AND "
        "generation = (SELECT max(generation) FROM send_rules WHERE generation <= ?) "
        "ORDER BY position",
        "l", schema->generation);
    size_t count = 0;
    for (; orr_sql_row(sql, row); count++) {
        const orr_send_rule rule = {orr_sql_text(row, 0), orr_sql_text(row, 1),
                                    orr_choice_value(ORR_CHOICE_SEND, orr_sql_text(row, 2)),
                                    .step = sqlite3_column_double(row, 3)};
        if (count == rules.count || rule.component == NULL ||
            !orr_send_rule_equal(&rule, &rules.items[count])) {
            return false;
        }
    }
    return count == rules.count;
}
