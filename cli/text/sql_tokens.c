#include "cli/text/sql_tokens.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool is_in_word(char character)
{
    const unsigned char byte = (unsigned char)character;
    return byte >= 0x80 || isalnum(byte) || byte == '_' || byte == '$';
}

sql_token sql_token_at(const char *text)
{
    static const struct {
        const char *opening, *closing;
        token_kind kind;
    } pairs[] = {{"'", "'", TOKEN_QUOTED},
                 {"\"", "\"", TOKEN_QUOTED},
                 {"`", "`", TOKEN_QUOTED},
                 {"[", "]", TOKEN_QUOTED},
                 {"/*", "*/", TOKEN_BLOCK_COMMENT}};
    if (*text == '\0' || *text == '#') {
        return (sql_token){TOKEN_END, text, text, NULL};
    }
    if (text[0] == '-' && text[1] == '-') {
        return (sql_token){TOKEN_LINE_COMMENT, text, strchrnul(text, '\n'), NULL};
    }
    for (size_t at = 0; at < COUNT_OF(pairs); at++) {
        const char *opening = pairs[at].opening, *closing = pairs[at].closing;
        if (strncmp(text, opening, strlen(opening)) == 0) {
            const char *end = strstr(text + strlen(opening), closing);
            return end != NULL ? (sql_token){pairs[at].kind, text, end + strlen(closing), NULL}
                               : (sql_token){pairs[at].kind, text, text + strlen(text), closing};
        }
    }
    const char *end = text + strspn(text, " \t\r\n\f");
    if (end > text) {
        return (sql_token){TOKEN_SPACE, text, end, NULL};
    }
    while (is_in_word(*end)) {
        end++;
    }
    return end > text ? (sql_token){TOKEN_WORD, text, end, NULL}
                      : (sql_token){TOKEN_MARK, text, text + 1, NULL};
}

bool token_is_blank(const sql_token *token)
{
    return token->kind == TOKEN_SPACE || token->kind == TOKEN_LINE_COMMENT ||
           token->kind == TOKEN_BLOCK_COMMENT;
}

bool token_is(const sql_token *token, const char *text)
{
    const size_t length = (size_t)(token->end - token->start);
    return strlen(text) == length && strncasecmp(token->start, text, length) == 0;
}

size_t sql_length(const char *text)
{
    sql_token token = sql_token_at(text);
    while (token.kind != TOKEN_END) {
        token = sql_token_at(token.end);
    }
    return (size_t)(token.start - text);
}
