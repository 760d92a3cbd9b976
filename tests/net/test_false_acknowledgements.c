/* Random scripts for acknowledgement_trial.h, of which the fuzz target runs many more. */
#include "tests/support/acknowledgement_trial.h"
#include "tests/support/test.h"

START_TEST(a_client_that_lies_spoils_only_its_own_copy)
{
    test_rng rng = test_rng_start(1);
    acknowledgement_counts counts = {0};
    for (size_t left = test_scale(100); left > 0; left--) {
        uint8_t script[1500];
        for (size_t at = 0; at < sizeof script; at++) {
            script[at] = (uint8_t)test_random(&rng);
        }
        const char *broken = acknowledgements_try(script, test_below(&rng, sizeof script), &counts);
        EXPECT_MSG(broken == NULL, "broken: %s (%s)", broken, orr_error_message());
    }
    EXPECT_MSG(counts.taken > 200 && counts.refused > 200, "%zu were taken, and %zu refused",
               counts.taken, counts.refused);
    EXPECT(counts.spoilt > 0 && counts.secrets > 0);
}
END_TEST

void test_register(void)
{
    test_add(a_client_that_lies_spoils_only_its_own_copy);
}
