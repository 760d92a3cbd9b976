/* Random statements over indexed fields, against plain SQLite tables of the same rows. */
#include "tests/cli/driver.h"

#include <sqlite3.h>

enum { ROWS = 24 };

#define PICK(rng, array) ((array)[test_below(rng, COUNT_OF(array))])

static const char SCHEMA[] =
    "{`components`: [{`name`: `T`, `fields`: [{`name`: `id`, `type`: `i32`},"
    " {`name`: `s`, `type`: `string`, `length`: 4, `index`: `ordered`},"
    " {`name`: `i`, `type`: `i64`, `index`: `ordered`},"
    " {`name`: `r`, `type`: `f64`, `index`: `ordered`},"
    " {`name`: `t`, `type`: `string`, `length`: 4}, {`name`: `j`, `type`: `i8`}],"
    " `indexes`: [{`name`: `a`, `fields`: [`t`, `j`]}, {`name`: `b`, `fields`: [`j`, `t`]}]}],"
    " `archetypes`: [{`name`: `A`, `components`: [`T`]}]}";

static const char *const TEXTS[] = {"", "1", "01", "1.0", " 1", "2", "abc", "ABC", "abc ", "!"};
static const char *const COLUMNS[] = {"s", "s", "t", "t", "i", "r", "j"};
static const char *const CONSTANTS[] = {"1",     "2",       "1.0",   "1.5",   "-1",    "NULL",
                                        "'1'",   "'01'",    "'1.5'", "'abc'", "'ABC'", "'abc '",
                                        "x'31'", "'abc d'", "''",    "'1e0'"};
static const char *const COLLATIONS[] = {"", "", "", "", "", " COLLATE NOCASE", " COLLATE RTRIM"};

/* With `alias`, it may be of a column of that table. */
static const char *operand(test_rng *rng, const char *alias)
{
    static const char *const types[] = {"TEXT", "INTEGER", "REAL", "NUMERIC"};
    const char *plain = alias != NULL && test_below(rng, 4) > 0
                            ? text_of("%s.%s", alias, PICK(rng, COLUMNS))
                            : PICK(rng, CONSTANTS);
    const char *type = PICK(rng, types);
    const char *cast = test_below(rng, 5) == 0 ? text_of("CAST(%s AS %s)", plain, type) : plain;
    return text_of("%s%s", cast, PICK(rng, COLLATIONS));
}

static const char *condition(test_rng *rng, const char *joined)
{
    static const char *const operators[] = {"=", "=", "<", "<=", ">", ">=", "IS"};
    const char *column = PICK(rng, COLUMNS), *other = PICK(rng, COLUMNS);
    const char *sign = PICK(rng, operators);
    const char *a = operand(rng, joined), *b = operand(rng, joined);
    const char *inner = operand(rng, "z"), *second = operand(rng, "z");
    const unsigned some = test_below(rng, 5);
    switch (test_below(rng, 8)) {
    case 0:
        return text_of("x.%s %s %s", column, sign, a);
    case 1:
        return text_of("%s %s x.%s", a, sign, column);
    case 2:
        return text_of("x.%s IN (%s, %s, 'abc ', 'abc  ')", column, a, b);
    case 3:
        return text_of("(x.%s = %s OR x.%s = %s)", column, a, other, b);
    case 4:
        return text_of("(x.%s, x.%s) IN (SELECT %s, %s FROM T z)", column, other, inner, second);
    case 5:
        return text_of("x.%s BETWEEN %s AND %s", column, a, b);
    default:
        return text_of("x.%s IN (SELECT %s FROM T z WHERE z.id %% 5 = %u)", column, inner, some);
    }
}

static const char *statement(test_rng *rng)
{
    const char *joined = test_below(rng, 3) == 0 ? "y" : NULL;
    const char *first = condition(rng, joined);
    const char *second = test_below(rng, 3) == 0 ? condition(rng, joined) : "1";
    return text_of("SELECT count(*) || '/' || total(x.id * x.id) AS n FROM %sT x WHERE %s AND %s",
                   joined != NULL ? "T y CROSS JOIN " : "", first, second);
}

static void fill(test_rng *rng, sqlite3 *plain, FILE *script)
{
    static const char *const reals[] = {"1", "1.5", "2", "-1", "0"};
    EXPECT_EQ(sqlite3_exec(plain,
                           "PRAGMA automatic_index = 0;"
                           "CREATE TABLE T(id INT, s TEXT, i INT, r REAL, t TEXT, j INT)",
                           NULL, NULL, NULL),
              SQLITE_OK);
    fputs("begin\n", script);
    for (int id = 0; id < ROWS; id++) {
        const char *s = PICK(rng, TEXTS), *t = PICK(rng, TEXTS), *r = PICK(rng, reals);
        const int i = (int)test_below(rng, 4) - 1, j = (int)test_below(rng, 3);
        fprintf(script, "spawn A T.id=%d T.s=`%s` T.i=%d T.r=%s T.t=`%s` T.j=%d\n", id, s, i, r, t,
                j);
        const char *insert =
            text_of("INSERT INTO T VALUES (%d, '%s', %d, %s, '%s', %d)", id, s, i, r, t, j);
        EXPECT_EQ(sqlite3_exec(plain, insert, NULL, NULL, NULL), SQLITE_OK);
    }
    fputs("commit\n", script);
}

static void expect_plain_answer(sqlite3 *plain, const char *sql, const char *line)
{
    sqlite3_stmt *asked;
    EXPECT(sqlite3_prepare_v2(plain, sql, -1, &asked, NULL) == SQLITE_OK &&
           sqlite3_step(asked) == SQLITE_ROW);
    const char *wanted = text_of("[{\"n\":\"%s\"}]\n", sqlite3_column_text(asked, 0));
    EXPECT_MSG(strncmp(line, wanted, strlen(wanted)) == 0, "%s gave %.*s, not %s", sql,
               (int)strcspn(line, "\n"), line, wanted);
    sqlite3_finalize(asked);
}

START_TEST(indexed_fields_give_the_rows_of_plain_tables)
{
    test_rng rng = test_rng_start(0), replay;
    sqlite3 *plain;
    EXPECT_EQ(sqlite3_open(":memory:", &plain), SQLITE_OK);
    create_world(SCHEMA);
    FILE *script = create_file("script");
    fill(&rng, plain, script);
    replay = rng;
    const size_t count = test_scale(1500);
    for (size_t at = 0; at < count; at++) {
        fprintf(script, "%s\n", statement(&rng));
    }
    fclose(script);
    const outcome done = SHELL(read_file("script"), "--write", "--format", "json", "world");
    EXPECT_MSG(done.code == 0, "%s", done.err);
    const char *line = strstr(done.out, "[{\"n\"");
    for (size_t at = 0; at < count; at++, line = strchr(line, '\n') + 1) {
        expect_plain_answer(plain, statement(&replay), line);
    }
    sqlite3_close(plain);
}
END_TEST

void test_register(void)
{
    test_add(indexed_fields_give_the_rows_of_plain_tables);
}
