/* Numbers to and from text, exactly and in no locale. */
#ifndef CLI_TEXT_NUMBER_H
#define CLI_TEXT_NUMBER_H

#include "cli/text/memory.h"

#include <stdint.h>

/* A whole number, also when it is written as 12.0, 1.2e3 or 0xff. Nothing is rounded. */
bool parse_whole(const char *text, bool *negative, uint64_t *magnitude);

/* The same for a number that a program printed, in which 1.5e11 has lost no digits. */
bool parse_printed_whole(const char *text, bool *negative, uint64_t *magnitude);

/* A whole number from 0 up. */
bool parse_count(const char *text, uint64_t *count);

/* The nearest float if `single`, else the nearest double. NaN and Infinity are numbers, but one
 * that would overflow to infinity is refused. */
bool parse_real(const char *text, bool single, double *value);

void add_whole(buffer *to, bool negative, uint64_t magnitude);

/* Short digits that read back to the same bits, even through a double if `single`. */
void add_real(buffer *to, double value, bool single);

/* The double that a float's digits stand for: 0.1 for 0.1f. */
double widen_as_printed(float value);

#endif
