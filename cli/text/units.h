/* Times, lengths of time and sizes, as people write them. */
#ifndef CLI_TEXT_UNITS_H
#define CLI_TEXT_UNITS_H

#include "cli/text/memory.h"

#include <stdint.h>

/* Microseconds since 1970, as ISO 8601 in UTC. */
void add_time(buffer *to, int64_t time);

/* Takes a date, with or without a time, a fraction and a zone. With no zone it is in UTC. */
bool parse_time(const char *text, uint64_t *time);

/* A whole number above 0 with its unit: 90s, 15m, 1h or 7d. */
bool parse_duration(const char *text, uint64_t *seconds);
void add_duration(buffer *to, uint64_t seconds);

/* A whole number above 0, which may have a unit: 4096, 500MB or 2GiB. */
bool parse_size(const char *text, uint64_t *bytes);

#endif
