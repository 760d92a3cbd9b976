/* What packing and unpacking share. docs/file-format.md has the layout of a parcel. */
#ifndef ORR_TXN_COPY_PARCEL_H
#define ORR_TXN_COPY_PARCEL_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <xxhash.h>

enum { ORR_PARCEL_VERSION = 1 };

#define ORR_PARCEL_MAGIC "ORRP"

typedef struct orr_parcel_head {
    char magic[4];
    uint32_t version;
    uint64_t size;     /* With the head. */
    uint64_t checksum; /* Of the version, and all after the head. Every version keeps this head. */
} orr_parcel_head;

static inline uint64_t orr_parcel_checksum(const uint8_t *parcel, size_t size)
{
    orr_parcel_head head;
    memcpy(&head, parcel, sizeof head);
    return XXH3_64bits_withSeed(parcel + sizeof head, size - sizeof head, head.version);
}

#endif
