#include "base/utf8.h"

/* The length of the character that starts `text` with a byte above 127, or 0 if it is malformed,
 * overlong, a surrogate or past U+10FFFF. */
static size_t character_length(const uint8_t *text, size_t left)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] > 0xf4 || length > left) {
        return 0;
    }
    uint32_t point = text[0] & (0x7fu >> length);
    for (size_t at = 1; at < length; at++) {
        if ((text[at] & 0xc0) != 0x80) {
            return 0;
        }
        point = point << 6 | (text[at] & 0x3fu);
    }
    const bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= least[length] && point <= 0x10ffff && !is_surrogate ? length : 0;
}

size_t orr_utf8_length(const uint8_t *text, size_t capacity)
{
    size_t at = 0;
    for (size_t length = 1; length > 0 && at < capacity && text[at] != 0; at += length) {
        length = text[at] < 0x80 ? 1 : character_length(text + at, capacity - at);
    }
    return at;
}

bool orr_is_utf8(const uint8_t *text, size_t capacity)
{
    const size_t length = orr_utf8_length(text, capacity);
    return length == capacity || text[length] == 0;
}
