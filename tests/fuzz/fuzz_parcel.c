/* orr_unpack(): any bytes under a right checksum, at the parcel's own revision and at a later one.
 */
#include "tests/fuzz/stored.h"
#include "tests/support/parcel_trial.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    static orr_parcel sample = {.struct_size = sizeof sample};
    REQUIRE(sample.size > 0 || parcel_pack_sample(&sample));
    size = mutate_from((pieces){sample.bytes, sample.size}, data, size, capacity, seed);
    parcel_seal(data, size);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static orr_db *databases[2];
    for (uint32_t at = 0; at < 2; at++) {
        orr_status status;
        databases[at] = databases[at] != NULL ? databases[at] : parcel_open(1 + at);
        REQUIRE(databases[at] != NULL);
        const char *broken = parcel_try(databases[at], data, size, &status);
        if (broken != NULL) {
            fprintf(stderr, "broken: %s: %s\n", broken, orr_error_message());
            abort();
        }
    }
    return 0;
}
