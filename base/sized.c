#include "base/sized.h"

#include <string.h>

enum { SMALLEST = 8, LARGEST = 4096 };

static size_t size_of(const void *theirs)
{
    return *(const uint32_t *)theirs;
}

orr_status orr_sized_check(const void *theirs, const char *name)
{
    if (theirs != NULL &&
        (size_of(theirs) < SMALLEST || size_of(theirs) > LARGEST || size_of(theirs) % 8 != 0)) {
        return ORR_FAIL(ORR_INVALID, "%s has a struct_size of %zu; make it with ORR_INIT()", name,
                        size_of(theirs));
    }
    return ORR_OK;
}

orr_status orr_sized_read(void *ours, size_t size, const void *theirs, const char *name)
{
    memset(ours, 0, size);
    if (theirs == NULL) {
        return ORR_OK;
    }
    ORR_TRY(orr_sized_check(theirs, name));
    for (size_t at = size; at < size_of(theirs); at++) {
        if (((const uint8_t *)theirs)[at] != 0) {
            return ORR_FAIL(ORR_UNSUPPORTED, "%s sets a member that Orrery %s does not have", name,
                            orr_version());
        }
    }
    memcpy(ours, theirs, ORR_MIN(size, size_of(theirs)));
    return ORR_OK;
}

orr_status orr_sized_write_any(void *theirs, const void *ours, size_t size, const char *name)
{
    if (theirs == NULL) {
        return ORR_OK;
    }
    ORR_TRY(orr_sized_check(theirs, name));
    const size_t skip = sizeof(uint32_t);
    const size_t room = size_of(theirs);
    memset((uint8_t *)theirs + skip, 0, room - skip);
    memcpy((uint8_t *)theirs + skip, (const uint8_t *)ours + skip, ORR_MIN(size, room) - skip);
    return ORR_OK;
}
