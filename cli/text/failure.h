/* Why a command failed. A function that can fail returns false and leaves its cause here, and its
 * callers add where it happened. Each thread has its own. */
#ifndef CLI_TEXT_FAILURE_H
#define CLI_TEXT_FAILURE_H

#include "cli/text/memory.h"

#include <orrery/common.h>

/* Each is false. FAIL starts a message; FAIL_IN puts "place: " before it; FAIL_HINT appends. */
#define FAIL(...) (failure_set(__VA_ARGS__), false)
#define FAIL_IN(...) (failure_prefix(__VA_ARGS__), false)
#define FAIL_HINT(...) (failure_append(__VA_ARGS__), false)

/* "cannot ACTION PATH: " and the words for errno. */
#define FAIL_SYSTEM(action, path) (failure_set_system(action, path), false)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        if (!(call)) {                                                                             \
            return false;                                                                          \
        }                                                                                          \
    } while (0)

void failure_set(const char *format, ...) PRINTF_LIKE(1, 2);
void failure_prefix(const char *format, ...) PRINTF_LIKE(1, 2);
void failure_append(const char *format, ...) PRINTF_LIKE(1, 2);
void failure_set_system(const char *action, const char *path);
const char *failure_message(void);

/* Takes over the library's message if `status` is a failure. */
static inline bool succeeded(orr_status status)
{
    return status == ORR_OK || FAIL("%s", orr_error_message());
}

/* A user's text in quotes, cut to a length that suits a message. */
typedef struct excerpt {
    char text[96];
} excerpt;

excerpt excerpt_of(const char *text);
#define QUOTED(words) (excerpt_of(words).text)

/* Finds which of the offered names a misspelt one is closest to. Start it with `wanted` alone. */
typedef struct suggestion {
    const char *wanted;
    const char *best;
    size_t distance;
} suggestion;

void suggestion_offer(suggestion *search, const char *name);

/* Appends "did you mean" to the failure if a name was close. Gives whether one was. */
bool suggestion_hint(const suggestion *search);

/* Finds `word` among `names`, which end with NULL, or fails with a message about `what`. */
bool choose_word(const char *what, const char *word, const char *const *names, size_t *position);

#endif
