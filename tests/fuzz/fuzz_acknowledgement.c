/* orr_client_acknowledge(): any bytes from one client of a ticking server, beside an honest one. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/acknowledgement_trial.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    require_kept(acknowledgements_try(data, size, &(acknowledgement_counts){0}));
    return 0;
}
