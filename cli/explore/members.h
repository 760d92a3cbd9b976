/* Writing JSON. Each call adds a member to the object that is open or, with a NULL key, an element
 * to the array. */
#ifndef CLI_EXPLORE_MEMBERS_H
#define CLI_EXPLORE_MEMBERS_H

#include "cli/text/memory.h"

#include <stdint.h>

/* Adds what comes before a value, which the caller then adds. */
void start_member(buffer *to, const char *key);

/* `bracket` is '{' or '['. The caller closes it with buffer_add_char(). */
void open_member(buffer *to, const char *key, char bracket);

/* A NULL text, and a number that is not finite, are null. */
void text_member(buffer *to, const char *key, const char *text);
void number_member(buffer *to, const char *key, double number);
void flag_member(buffer *to, const char *key, bool flag);

/* As a string, since a browser's numbers have 53 bits. */
void whole_member(buffer *to, const char *key, uint64_t number);

#endif
