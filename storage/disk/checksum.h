/* XXH3, on the widest vectors that the CPU has. */
#ifndef ORR_STORAGE_DISK_CHECKSUM_H
#define ORR_STORAGE_DISK_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

#ifdef ORR_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

static inline uint64_t orr_checksum(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

#endif
