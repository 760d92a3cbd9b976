/* Public structs that begin with `struct_size`, passed by callers built against any release. */
#ifndef ORR_BASE_SIZED_H
#define ORR_BASE_SIZED_H

#include "base/error.h"

#include <string.h>

/* Copies the caller's struct into `ours`, zeroing what an older caller lacks; NULL gives all zeros.
 * Refuses a size that was never set, and members that only a later release knows. */
orr_status orr_sized_read(void *ours, size_t size, const void *theirs, const char *name);

orr_status orr_sized_write_any(void *theirs, const void *ours, size_t size, const char *name);

/* Copies as much of `ours` as the caller's struct has room for, and keeps its `struct_size`. */
ORR_INLINE orr_status orr_sized_write(void *theirs, const void *ours, size_t size, const char *name)
{
    const size_t skip = sizeof(uint32_t);
    if (ORR_UNLIKELY(theirs == NULL || *(const uint32_t *)theirs != size)) {
        return orr_sized_write_any(theirs, ours, size, name);
    }
    memcpy((uint8_t *)theirs + skip, (const uint8_t *)ours + skip, size - skip);
    return ORR_OK;
}

/* Refuses an output struct whose size was never set, before any work is done. NULL passes. */
orr_status orr_sized_check(const void *theirs, const char *name);

#define ORR_SIZED_READ(type, ours, theirs) orr_sized_read((ours), sizeof(type), (theirs), #type)
#define ORR_SIZED_WRITE(type, theirs, ours) orr_sized_write((theirs), (ours), sizeof(type), #type)

/* Element `position` of an array whose stride is its first element's `struct_size`. */
static inline const void *orr_sized_element(const void *array, size_t position)
{
    return (const uint8_t *)array + position * *(const uint32_t *)array;
}

#endif
