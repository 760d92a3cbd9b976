#include "base/uuid.h"

#include <errno.h>
#include <unistd.h>

orr_status orr_uuid_generate(uint8_t uuid[ORR_UUID_SIZE])
{
    if (getentropy(uuid, ORR_UUID_SIZE) != 0) {
        return orr_fail_system(errno, "could not get random bytes for a UUID");
    }
    uuid[6] = (uint8_t)((uuid[6] & 0x0f) | 0x40);
    uuid[8] = (uint8_t)((uuid[8] & 0x3f) | 0x80);
    return ORR_OK;
}
