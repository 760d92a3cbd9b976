/* Checking UTF-8. */
#ifndef ORR_BASE_UTF8_H
#define ORR_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The bytes up to a NUL, to `capacity`, or to the first that is no part of a valid character. */
size_t orr_utf8_length(const uint8_t *text, size_t capacity);

/* Of the bytes up to a NUL, or up to `capacity`. */
bool orr_is_utf8(const uint8_t *text, size_t capacity);

#endif
