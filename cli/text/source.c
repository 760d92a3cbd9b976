#include "cli/text/source.h"

#include "cli/text/failure.h"
#include "cli/text/unicode.h"
#include "cli/text/words.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

enum { BLOCK_SIZE = 65536 };

static bool read_block(source *from)
{
    char block[BLOCK_SIZE];
    const size_t length = fread(block, 1, sizeof block, from->file);
    if (ferror(from->file)) {
        return FAIL_SYSTEM("read", "the file");
    }
    buffer_add(&from->raw, block, length);
    from->is_exhausted = length < sizeof block;
    return true;
}

static void drop_front(buffer *bytes, size_t length)
{
    if (length > 0) {
        memmove(bytes->bytes, bytes->bytes + length, bytes->length - length);
    }
    buffer_cut(bytes, bytes->length - length);
}

static void convert(source *from)
{
    char *in = from->raw.bytes;
    size_t left = from->raw.length;
    if (from->encoding == NULL) {
        buffer_add(&from->decoded, in, left);
        left = 0;
    }
    while (left > 0) {
        char block[BLOCK_SIZE], *out = block;
        size_t room = sizeof block;
        const int cause = iconv(from->converter, &in, &left, &out, &room) == SIZE_MAX ? errno : 0;
        buffer_add(&from->decoded, block, sizeof block - room);
        if (cause != 0 && cause != E2BIG) {
            from->is_undecodable = cause == EILSEQ || from->is_exhausted;
            break;
        }
    }
    drop_front(&from->raw, from->raw.length - left);
    /* Some converters hold a letter back, in case an accent follows it. */
    if (from->encoding != NULL && (from->is_exhausted || from->is_undecodable)) {
        char held[64], *out = held;
        size_t room = sizeof held;
        iconv(from->converter, NULL, NULL, &out, &room);
        buffer_add(&from->decoded, held, sizeof held - room);
    }
}

static bool starts_with(const buffer *bytes, const char *mark, size_t length)
{
    return bytes->length >= length && memcmp(bytes->bytes, mark, length) == 0;
}

static const char *detect_encoding(const buffer *start)
{
    if (starts_with(start, "\xff\xfe\0\0", 4) || starts_with(start, "\0\0\xfe\xff", 4)) {
        return "UTF-32";
    }
    if (starts_with(start, "\xff\xfe", 2) || starts_with(start, "\xfe\xff", 2)) {
        return "UTF-16";
    }
    /* Without a mark, UTF-16 shows by the zero half of each ASCII character. */
    size_t zeros[2] = {0, 0};
    for (size_t at = 0; at < start->length; at++) {
        zeros[at % 2] += start->bytes[at] == '\0';
    }
    if (zeros[0] + zeros[1] <= start->length / 8) {
        return NULL;
    }
    return zeros[1] > zeros[0] ? "UTF-16LE" : "UTF-16BE";
}

static bool check_is_text(const buffer *start)
{
    if (starts_with(start, "PK\3\4", 4) || starts_with(start, "\xd0\xcf\x11\xe0", 4)) {
        return FAIL("this is a workbook or a zip archive, not text; save the sheet as CSV");
    }
    return !starts_with(start, "\x1f\x8b", 2) || FAIL("this is a gzip archive; unpack it first");
}

bool source_open(source *from, FILE *file, const char *encoding, const char *remedy)
{
    *from = (source){.file = file, .remedy = remedy, .longest = MAX_LINE};
    TRY(read_block(from) && check_is_text(&from->raw));
    if (encoding == NULL) {
        encoding = detect_encoding(&from->raw);
    }
    if (encoding != NULL) {
        from->converter = iconv_open("UTF-8", encoding);
        if ((intptr_t)from->converter == -1) {
            return FAIL("unknown encoding %s; `iconv -l` lists the names", QUOTED(encoding));
        }
        from->encoding = encoding;
    }
    convert(from);
    from->position = starts_with(&from->decoded, "\ufeff", 3) ? 3 : 0;
    return true;
}

void source_close(source *from)
{
    if (from->encoding != NULL) {
        iconv_close(from->converter);
    }
    buffer_free(&from->line);
    buffer_free(&from->raw);
    buffer_free(&from->decoded);
}

static bool fail_encoding(const source *from)
{
    return FAIL("line %zu is not %s; %s", from->line_number,
                from->encoding != NULL ? from->encoding : "UTF-8", from->remedy);
}

/* Makes the next byte available, unless the text has ended. */
static bool refill(source *from)
{
    while (from->position == from->decoded.length && !from->is_exhausted && !from->is_undecodable) {
        buffer_cut(&from->decoded, 0);
        from->position = 0;
        TRY(read_block(from));
        convert(from);
    }
    return true;
}

static bool read_line(source *from, size_t enough)
{
    for (;;) {
        TRY(refill(from));
        if (from->position == from->decoded.length) {
            return !from->is_undecodable || fail_encoding(from);
        }
        const char *start = from->decoded.bytes + from->position;
        const size_t length = strcspn(start, from->line.length >= enough ? "\r\n," : "\r\n");
        const char end = start[length];
        buffer_add(&from->line, start, length + (end != '\0'));
        from->position += length + (end != '\0');
        if (from->line.length > from->longest) {
            return FAIL("line %zu is longer than %zu MiB", from->line_number, from->longest >> 20);
        }
        if (end == '\r') {
            TRY(refill(from));
            if (buffer_text(&from->decoded)[from->position] == '\n') {
                buffer_add_char(&from->line, from->decoded.bytes[from->position++]);
            }
        }
        if (end != '\0') {
            from->is_within_line = end == ',';
            return true;
        }
        if (from->position < from->decoded.length) {
            return FAIL("line %zu has a NUL byte, which text cannot hold", from->line_number);
        }
    }
}

bool source_next_piece(source *from, size_t enough)
{
    buffer_cut(&from->line, 0);
    from->line_number += !from->is_within_line;
    TRY(read_line(from, enough));
    return utf8_is_valid(from->line.bytes, from->line.length) || fail_encoding(from);
}

bool source_next(source *from)
{
    return source_next_piece(from, SIZE_MAX);
}

const char *source_peek(const source *from)
{
    const char *text = buffer_text(&from->decoded) + from->position;
    return text + strspn(text, " \t\r\n");
}
