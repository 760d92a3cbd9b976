#include "cli/session/indexes.h"

#include <string.h>

bool indexes_are_current(const session *shell, const component *of)
{
    return of->desc.storage == ORR_VERSIONED || !shell->has_unfenced;
}

/* Narrows a whole value to the key that the library takes, and gives its size. */
static size_t narrow_to_key(const key_index *index, const void **value)
{
    if (*value == NULL || index->is_listed) {
        return *value != NULL ? index->owner->desc.size : 0;
    }
    const field *only = index->fields[0];
    *value = (const char *)*value + only->desc.offset;
    return only->type.scalar == ORR_STRING ? strnlen(*value, only->desc.size) : only->desc.size;
}

bool find_holder(session *shell, const key_index *index, const void *value, orr_entity *holder)
{
    const size_t size = narrow_to_key(index, &value);
    return succeeded(orr_find(shell->txn, index->owner->id, index->name, value, size, holder));
}

bool find_in_range(session *shell, const key_index *index, orr_range range, orr_results *results)
{
    range.low_size = narrow_to_key(index, &range.low);
    range.high_size = narrow_to_key(index, &range.high);
    range.key_fields = index->is_listed ? range.key_fields : 0;
    return succeeded(orr_find_range(shell->txn, index->owner->id, index->name, &range, results));
}
