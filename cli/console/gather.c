#include "cli/console/gather.h"

#include "cli/commands/commands.h"
#include "cli/sql/sql.h"
#include "cli/text/sql_tokens.h"

#include <string.h>

/* Parsing a longer statement again after every line would take quadratic time. */
enum { LONGEST_ALWAYS_PARSED = 2048 };

static void note_token(gatherer *self, const sql_token *token)
{
    self->is_open &= !token_is(token, ";");
    self->ends_in_comma = token_is(token, ",");
    if (token_is(token, "(") || token_is(token, "case")) {
        self->depth++;
    } else if (self->depth > 0) {
        self->depth -= token_is(token, ")") || token_is(token, "end");
    } else if (token_is(token, "select") || token_is(token, "from")) {
        self->lacks_from = token_is(token, "select");
    }
}

/* Reads `text` from an offset to its end or its '#' comment, and gives where it stopped. */
static const char *scan(gatherer *self, size_t from)
{
    const char *text = self->text.bytes, *next = text + from;
    if (self->awaited != NULL) {
        const char *closing = strstr(next, self->awaited);
        next = closing != NULL ? closing + strlen(self->awaited) : next + strlen(next);
        self->awaited = closing != NULL ? NULL : self->awaited;
        self->code_end = (size_t)(next - text);
    }
    for (sql_token token; (token = sql_token_at(next)).kind != TOKEN_END; next = token.end) {
        self->awaited = token.awaited;
        self->is_in_quote = token.kind == TOKEN_QUOTED;
        if (token.kind != TOKEN_SPACE && token.kind != TOKEN_LINE_COMMENT) {
            self->code_end = (size_t)(token.end - text);
        }
        if (!token_is_blank(&token)) {
            note_token(self, &token);
        }
    }
    return next;
}

static sql_state state_of(gatherer *self)
{
    /* SQLite lets the end of the text close a comment, so one line may end in an open one. */
    if (self->awaited != NULL && (self->is_in_quote || self->lines > 1)) {
        return SQL_INCOMPLETE;
    }
    const size_t length = self->code_end - self->sql_start;
    if (length > LONGEST_ALWAYS_PARSED && (self->depth > 0 || self->ends_in_comma)) {
        return SQL_INCOMPLETE;
    }
    const sql_state state = sql_state_of(self->shell, self->text.bytes + self->sql_start, length);
    return state == SQL_UNRESOLVED && !self->lacks_from ? SQL_COMPLETE : state;
}

bool gatherer_takes(gatherer *self, const char *line)
{
    return self->lines == 0 || !starts_command(line) || state_of(self) == SQL_INCOMPLETE;
}

bool gatherer_waits(gatherer *self)
{
    return self->is_open && (self->looks_ahead || state_of(self) != SQL_COMPLETE);
}

static bool has_no_code(const char *line)
{
    sql_token token = sql_token_at(line);
    while (token.kind == TOKEN_SPACE || token.kind == TOKEN_LINE_COMMENT) {
        token = sql_token_at(token.end);
    }
    return token.kind == TOKEN_END;
}

/* Joins with a space where it can, so that history has the statement as one line. */
static void add_later_line(gatherer *self, const char *line)
{
    const bool is_inside = self->awaited != NULL;
    /* A first line that ends in an open comment may yet be the whole statement. */
    if (has_no_code(line) && (!is_inside || (!self->is_in_quote && !strstr(line, "*/")))) {
        return;
    }
    buffer_cut(&self->text, self->code_end);
    buffer_add_char(&self->text, is_inside ? '\n' : ' ');
    const size_t start = self->text.length;
    buffer_add_text(&self->text, line + (is_inside ? 0 : strspn(line, " \t")));
    self->lines++;
    scan(self, start);
}

/* The argument of -c may hold line ends, and a '#' comment in it runs to the argument's end. */
static void add_after_comment(gatherer *self, const char *rest)
{
    if (!self->is_open || state_of(self) == SQL_COMPLETE) {
        if (rest[strspn(rest, " \t\r\n")] != '\0') {
            print_remark("the lines after # are part of the comment; -- ends with its line");
        }
        return;
    }
    char *lines = copy_text(rest), *next = lines;
    for (const char *line; (line = strsep(&next, "\n")) != NULL;) {
        add_later_line(self, line);
    }
    free(lines);
}

static void add_first_line(gatherer *self, const char *line)
{
    buffer_cut(&self->text, 0);
    buffer_add_text(&self->text, line);
    self->lines = 1;
    const char *sql = statement_in(line);
    self->is_open = sql != NULL;
    if (sql != NULL) {
        self->sql_start = (size_t)(sql - line);
        const char *rest = strchr(scan(self, self->sql_start), '\n');
        if (rest != NULL) {
            add_after_comment(self, rest);
        }
    }
}

bool gatherer_add(gatherer *self, const char *line)
{
    (self->lines == 0 ? add_first_line : add_later_line)(self, line);
    return self->text.length <= MAX_LINE ||
           FAIL("the statement is longer than %zu MiB", MAX_LINE >> 20);
}

void gatherer_reset(gatherer *self)
{
    buffer_free(&self->text);
    *self = (gatherer){.shell = self->shell, .looks_ahead = self->looks_ahead};
}
