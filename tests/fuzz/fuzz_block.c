/* The block decoder: any blocks, loaded as a checkpoint with its schema. */
#include "tests/fuzz/stored.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return mutate_from(stored_sample().image, data, size, capacity, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stored_recover((stored_world){{data, size}, {stored_sample().log.bytes, 0}});
    return 0;
}
