/* The client's decoder: any description and packets, under right checks. */
#include "tests/fuzz/stored.h"
#include "tests/support/decoder_trial.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    static wire_writer sample;
    if (sample.bits == 0) {
        trial_sample_script(&sample);
    }
    return mutate_from((pieces){sample.bytes, wire_size(&sample)}, data, size, capacity, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    require_kept(trial_run_script(data, size, &(size_t){0}));
    return 0;
}
