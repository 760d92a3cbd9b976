/* As much of SQL's spelling as the shell must know before SQLite sees a statement. */
#ifndef CLI_TEXT_SQL_TOKENS_H
#define CLI_TEXT_SQL_TOKENS_H

#include "cli/text/memory.h"

typedef enum token_kind {
    TOKEN_END, /* Of the text, or the '#' that starts the shell's own comment. */
    TOKEN_SPACE,
    TOKEN_LINE_COMMENT,
    TOKEN_BLOCK_COMMENT,
    TOKEN_QUOTED,
    TOKEN_WORD, /* Or a number, or a part of one. */
    TOKEN_MARK  /* Any other character. */
} token_kind;

typedef struct sql_token {
    token_kind kind;
    const char *start, *end;
    const char *awaited; /* What would close a quote or a block comment that is open; or NULL. */
} sql_token;

sql_token sql_token_at(const char *text);

/* Whether it is a space or a comment. */
bool token_is_blank(const sql_token *token);

/* Compares with a keyword or a mark, in any case. */
bool token_is(const sql_token *token, const char *text);

/* The length of SQL without its '#' comment. */
size_t sql_length(const char *text);

#endif
