/* XXH3, on the widest vectors that the CPU has. */
#ifndef ORR_STORAGE_DISK_CHECKSUM_H
#define ORR_STORAGE_DISK_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

/* xxHash chooses among vectors only if it was built to, and on Debian its shared library was and
 * its archive was not. So which is there is known only when the program is linked. */
__attribute__((weak)) XXH64_hash_t XXH3_64bits_withSeed_dispatch(const void *, size_t,
                                                                 XXH64_hash_t);

static inline uint64_t orr_checksum(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed_dispatch != NULL ? XXH3_64bits_withSeed_dispatch(bytes, size, seed)
                                                 : XXH3_64bits_withSeed(bytes, size, seed);
}

#endif
