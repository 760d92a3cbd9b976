#include "cli/explore/members.h"

#include "cli/text/number.h"
#include "cli/text/unicode.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void start_member(buffer *to, const char *key)
{
    if (to->length > 0 && strchr("{[", to->bytes[to->length - 1]) == NULL) {
        buffer_add_char(to, ',');
    }
    if (key != NULL) {
        add_json_string(to, key, strlen(key));
        buffer_add_char(to, ':');
    }
}

void open_member(buffer *to, const char *key, char bracket)
{
    start_member(to, key);
    buffer_add_char(to, bracket);
}

void text_member(buffer *to, const char *key, const char *text)
{
    start_member(to, key);
    if (text != NULL) {
        add_json_string(to, text, strlen(text));
    } else {
        buffer_add_text(to, "null");
    }
}

void number_member(buffer *to, const char *key, double number)
{
    start_member(to, key);
    if (isfinite(number)) {
        add_real(to, number, false);
    } else {
        buffer_add_text(to, "null");
    }
}

void flag_member(buffer *to, const char *key, bool flag)
{
    start_member(to, key);
    buffer_add_text(to, flag ? "true" : "false");
}

void whole_member(buffer *to, const char *key, uint64_t number)
{
    start_member(to, key);
    buffer_format(to, "\"%" PRIu64 "\"", number);
}
