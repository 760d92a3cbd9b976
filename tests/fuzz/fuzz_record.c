/* The record decoder: any records, replayed onto a sound checkpoint, and applied as by a follower.
 */
#include "tests/fuzz/stored.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return mutate_from(stored_sample().log, data, size, capacity, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stored_recover((stored_world){stored_sample().image, {data, size}});
    return 0;
}
