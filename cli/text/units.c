#include "cli/text/units.h"

#include "cli/text/failure.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

enum { MICROSECONDS = 1000000 };

void add_time(buffer *to, int64_t time)
{
    const int64_t fraction = (time % MICROSECONDS + MICROSECONDS) % MICROSECONDS;
    const time_t seconds = time / MICROSECONDS - (time % MICROSECONDS < 0);
    struct tm parts = {0};
    char text[48];
    gmtime_r(&seconds, &parts);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    buffer_format(to, "%s.%06" PRId64 "Z", text, fraction);
}

/* Each of these gives what follows, or NULL. */
static const char *read_fraction(const char *text, uint64_t *fraction)
{
    if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1])) {
        return text;
    }
    uint64_t worth = MICROSECONDS;
    for (text++; isdigit((unsigned char)*text); text++) {
        worth /= 10;
        *fraction += (uint64_t)(*text - '0') * worth;
    }
    return text;
}

static const char *read_clock(const char *text, struct tm *parts, uint64_t *fraction)
{
    text = strptime(text, "%H:%M", parts);
    if (text != NULL && *text == ':') {
        text = strptime(text, ":%S", parts);
        text = text != NULL ? read_fraction(text, fraction) : NULL;
    }
    return text != NULL && *text != '\0' ? strptime(text, "%z", parts) : text;
}

bool parse_time(const char *text, uint64_t *time)
{
    struct tm parts = {0};
    uint64_t fraction = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest != NULL && (*rest == 'T' || *rest == ' ')) {
        rest = read_clock(rest + 1, &parts, &fraction);
    }
    TRY((rest != NULL && *rest == '\0') ||
        FAIL("%s is not a time like 2026-03-01T18:30:00Z", QUOTED(text)));
    const int day = parts.tm_mday;
    const long offset = parts.tm_gmtoff;
    const time_t seconds = timegm(&parts) - offset;
    TRY((parts.tm_mday == day && seconds >= 0) || FAIL("%s is not a day since 1970", QUOTED(text)));
    *time = (uint64_t)seconds * MICROSECONDS + fraction;
    return true;
}

typedef struct unit {
    const char *name;
    uint64_t worth;
} unit;

static const unit DURATIONS[] = {{"d", 86400}, {"h", 3600}, {"m", 60}, {"s", 1}, {0}};

static const unit SIZES[] = {{"", 1},
                             {"B", 1},
                             {"kB", 1000},
                             {"KB", 1000},
                             {"MB", 1000000},
                             {"GB", 1000000000},
                             {"TB", 1000000000000},
                             {"KiB", 1 << 10},
                             {"MiB", 1 << 20},
                             {"GiB", 1 << 30},
                             {"TiB", (uint64_t)1 << 40},
                             {0}};

static bool parse_amount(const char *text, const unit *units, uint64_t *amount)
{
    char *end;
    errno = 0;
    const uint64_t number = strtoull(text, &end, 10);
    while (units->name != NULL && strcmp(end, units->name) != 0) {
        units++;
    }
    return isdigit((unsigned char)text[0]) && errno == 0 && number > 0 && units->name != NULL &&
           !__builtin_mul_overflow(number, units->worth, amount);
}

bool parse_duration(const char *text, uint64_t *seconds)
{
    return parse_amount(text, DURATIONS, seconds) ||
           FAIL("%s is not a length of time like 90s, 15m, 1h or 7d", QUOTED(text));
}

void add_duration(buffer *to, uint64_t seconds)
{
    const unit *largest = DURATIONS;
    while (seconds % largest->worth != 0) {
        largest++;
    }
    buffer_format(to, "%" PRIu64 "%s", seconds / largest->worth, largest->name);
}

bool parse_size(const char *text, uint64_t *bytes)
{
    return parse_amount(text, SIZES, bytes) ||
           FAIL("%s is not a size like 4096, 500MB or 2GiB", QUOTED(text));
}
