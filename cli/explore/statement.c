/* One statement of SQL. The page's tables and its search are made of these too. */
#include "cli/commands/commands.h"
#include "cli/explore/request.h"
#include "cli/sql/sql.h"
#include "cli/text/sql_tokens.h"

#include <string.h>

enum { MOST_STATEMENT_BYTES = 64 << 10, MOST_ROWS = 1000, MOST_ROW_BYTES = 16 << 20 };

static const char *after_comments(const char *text)
{
    for (sql_token token;
         (token = sql_token_at(text)).kind != TOKEN_END && token_is_blank(&token);) {
        text = token.end;
    }
    return text;
}

bool answer_sql(request *asking)
{
    session *shell = &asking->shell;
    const char *text;
    TRY(request_word(asking, "q", &text));
    TRY(strlen(text) <= MOST_STATEMENT_BYTES ||
        FAIL("a statement is at most %d KiB", MOST_STATEMENT_BYTES >> 10));
    text = after_comments(text);
    TRY(is_sql(text) ||
        FAIL("SQL here only reads: a statement starts with SELECT, WITH or EXPLAIN"));
    shell->sql_is_confined = true;
    shell->out.most_rows = MOST_ROWS;
    shell->out.most_bytes = MOST_ROW_BYTES;
    TRY(session_begin(shell) && (sql_run(shell, text, strlen(text)) || shell->out.is_cut));
    add_rows(asking);
    flag_member(asking->json, "isCut", shell->out.is_cut);
    whole_member(asking->json, "tick", orr_current_tick(shell->db));
    return remark_on_reads(shell);
}
