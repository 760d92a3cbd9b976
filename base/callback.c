#include "base/callback.h"

ORR_HOT_THREAD_LOCAL const orr_callback_scope *orr_innermost_callback;
ORR_HOT_THREAD_LOCAL size_t orr_enclosures;

orr_status orr_callback_check(const void *heap, const void *through, bool only_hooks,
                              const char *call)
{
    const orr_callback_scope *scope = orr_innermost_callback;
    while (scope != NULL && scope->heap != heap) {
        scope = scope->outer;
    }
    if (scope == NULL || (only_hooks && !scope->is_hook) ||
        (through != NULL && through == scope->lent)) {
        return ORR_OK;
    }
    return ORR_FAIL(ORR_INVALID, "%s() cannot be called from %s%s", call, scope->name,
                    scope->lent != NULL ? ", which may use only its own transaction" : "");
}
