#include "cli/text/unicode.h"

#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <utf8proc.h>

/* Decodes the character that starts `text`, which is not empty. Gives its bytes, or else 0 and the
 * stray byte. */
static size_t utf8_decode(const char *text, size_t length, uint32_t *character)
{
    utf8proc_int32_t code = (unsigned char)text[0];
    const utf8proc_ssize_t size = code < 0x80 ? 1
                                              : utf8proc_iterate((const utf8proc_uint8_t *)text,
                                                                 (utf8proc_ssize_t)length, &code);
    *character = size > 0 ? (uint32_t)code : (unsigned char)text[0];
    return size > 0 ? (size_t)size : 0;
}

bool utf8_is_valid(const char *text, size_t length)
{
    for (size_t at = 0, size; at < length; at += size) {
        uint32_t character;
        size = utf8_decode(text + at, length - at, &character);
        if (size == 0) {
            return false;
        }
    }
    return true;
}

size_t utf8_fit(const char *text, size_t room, size_t *width)
{
    size_t at = 0;
    for (*width = 0; text[at] != '\0';) {
        uint32_t character;
        const size_t size = utf8_decode(text + at, strnlen(text + at, 4), &character);
        /* Controls have no width to utf8proc, but a column where a caller has left one in. */
        const size_t columns = character < 0xa0 || size == 0
                                   ? 1
                                   : (size_t)utf8proc_charwidth((utf8proc_int32_t)character);
        if (*width + columns > room) {
            break;
        }
        *width += columns;
        at += size > 0 ? size : 1;
    }
    return at;
}

size_t utf8_width(const char *text)
{
    size_t width;
    utf8_fit(text, SIZE_MAX, &width);
    return width;
}

char *utf8_fold(const char *text)
{
    utf8proc_uint8_t *folded = utf8proc_NFKC_Casefold((const utf8proc_uint8_t *)text);
    return folded != NULL ? (char *)folded : copy_text(text);
}

/* C0 and C1 controls, line separators, and the overrides that reorder the rest of a line. */
static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void add_escaped(buffer *to, const char *text, size_t length, bool as_json)
{
    for (size_t at = 0; at < length;) {
        uint32_t character;
        const size_t size = utf8_decode(text + at, length - at, &character);
        if (size == 0 && as_json) {
            buffer_add_text(to, "\\ufffd");
        } else if (size == 0) {
            buffer_format(to, "\\x%02x", character);
        } else if (character == '\n' || character == '\r' || character == '\t') {
            buffer_add_text(to, character == '\n' ? "\\n" : character == '\r' ? "\\r" : "\\t");
        } else if (is_control(character)) {
            buffer_format(to, "\\u%04x", character);
        } else {
            if (as_json && (character == '"' || character == '\\')) {
                buffer_add_char(to, '\\');
            }
            buffer_add(to, text + at, size);
        }
        at += size > 0 ? size : 1;
    }
}

void add_visible(buffer *to, const char *text, size_t length)
{
    add_escaped(to, text, length, false);
}

void add_json_string(buffer *to, const char *text, size_t length)
{
    buffer_add_char(to, '"');
    add_escaped(to, text, length, true);
    buffer_add_char(to, '"');
}

static bool is_space(char character)
{
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

const char *trim(const char *text, size_t *length)
{
    const char *end = text + *length;
    while (text < end) {
        if (is_space(text[0])) {
            text++;
        } else if (is_space(end[-1])) {
            end--;
        } else if (end - text >= 2 && memcmp(text, "\u00a0", 2) == 0) {
            text += 2;
        } else if (end - text >= 2 && memcmp(end - 2, "\u00a0", 2) == 0) {
            end -= 2;
        } else {
            break;
        }
    }
    *length = (size_t)(end - text);
    return text;
}

bool is_blank(const char *text)
{
    size_t length = strlen(text);
    trim(text, &length);
    return length == 0;
}

void use_utf8(void)
{
    /* NOLINTBEGIN(concurrency-mt-unsafe): before any thread. */
    setlocale(LC_CTYPE, "C.UTF-8");
    if (strcmp(nl_langinfo(CODESET), "UTF-8") != 0) {
        setlocale(LC_CTYPE, "");
    }
    /* NOLINTEND(concurrency-mt-unsafe) */
}
