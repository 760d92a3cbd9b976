/* Statuses with their thread-local messages. */
#ifndef ORR_BASE_ERROR_H
#define ORR_BASE_ERROR_H

#include "base/compiler.h"

#include <orrery/database.h>

enum { ORR_MESSAGE_SIZE = 512 };

/* `return ORR_FAIL(ORR_INVALID, "%s has no field %s", ...)` sets the message and gives the status.
 */
#define ORR_FAIL(status, ...) (orr_set_message(__VA_ARGS__), (status))

/* Returns from the calling function unless `call` gives ORR_OK. */
#define ORR_TRY(call)                                                                              \
    do {                                                                                           \
        const orr_status tried = (call);                                                           \
        if (ORR_UNLIKELY(tried != ORR_OK)) {                                                       \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* Refuses a NULL argument of a public function by its name. */
#define ORR_REQUIRE(argument)                                                                      \
    do {                                                                                           \
        if (ORR_UNLIKELY((argument) == NULL)) {                                                    \
            return ORR_FAIL(ORR_INVALID, "%s: `%s` is NULL", __func__, #argument);                 \
        }                                                                                          \
    } while (0)

/* The arguments may include orr_error_message(), to add context to a failure from below. */
__attribute__((cold)) void orr_set_message(const char *format, ...) ORR_PRINTF(1, 2);

/* Sets the message to the text and the system's words for `number`, an errno. Gives ORR_FULL for a
 * full disk, ORR_NO_MEMORY for ENOMEM and otherwise ORR_IO. */
orr_status orr_fail_system(int number, const char *format, ...) ORR_PRINTF(2, 3);

/* Refuses the bits of `flags` that are not in `known`. */
static inline orr_status orr_check_flags(uint32_t flags, uint32_t known, const char *what)
{
    if (ORR_UNLIKELY(flags & ~known)) {
        return ORR_FAIL(ORR_INVALID, "%s has unknown flags 0x%x", what, flags & ~known);
    }
    return ORR_OK;
}

/* A later release can give a `reserved` member a meaning only if no caller has ever set it. */
static inline orr_status orr_check_reserved(uint32_t reserved, const char *what)
{
    return ORR_LIKELY(reserved == 0) ? ORR_OK
                                     : ORR_FAIL(ORR_INVALID, "%s: `reserved` must be 0", what);
}

void orr_clear_message(void);

/* Passes on what a caller's callback returned, with a message. Clear that before the callback: a
 * status that it had from the library then keeps its own, and no other bears an older one. */
orr_status orr_callback_gave(orr_status status);

/* A failure kept for later, or for another thread. Zeroed, it is no failure. */
typedef struct orr_failure {
    orr_status status;
    char message[ORR_MESSAGE_SIZE];
} orr_failure;

/* Keeps `status` with this thread's message, unless it is ORR_OK or a failure is kept already. */
void orr_failure_keep(orr_failure *failure, orr_status status);

/* Gives the kept status, and makes its message this thread's. */
orr_status orr_failure_raise(const orr_failure *failure);

#endif
