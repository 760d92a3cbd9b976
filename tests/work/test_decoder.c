/* A packet costs the decoder what it touches, whatever the copy's size and whoever chose the ids.
 * As in test_jobs.c, the work is a count of basic blocks. */
#include "tests/net/decoder_fixture.h"

#include <inttypes.h>

enum { PER_PACKET = 500, MOST_GROWTH = 2 };

static uint64_t work;

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses this name. */
void __sanitizer_cov_trace_pc(void);
void __sanitizer_cov_trace_pc(void)
{
    work++;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* With `shift` 0 the ids rise one by one, and with more they have all their low bits in common. */
static uint64_t work_of_enters(uint32_t first_place, uint64_t first_id, uint32_t shift)
{
    start_next_packet();
    wire_put(&message, "u16:%d", PER_PACKET);
    for (uint32_t at = 0; at < PER_PACKET; at++) {
        wire_put(&message, "g:%u 10 id:%" PRIu64 OF_HEALTH "10 00 0", at == 0 ? first_place + 1 : 1,
                 (first_id + at) << shift);
    }
    wire_seal(&message);
    work = 0;
    EXPECT_DONE(orr_decoder_apply(trial.decoder, message.bytes, wire_size(&message), &trial.error));
    EXPECT_EQ(orr_decoder_apply(trial.decoder, NULL, 0, NULL), ORR_DECODER_CORRUPT);
    return work;
}

/* That of replacing some entities in a copy of `count`, and of freeing them. */
static uint64_t work_in_copy_of(uint32_t count, uint32_t shift)
{
    const uint32_t lowest = (1 << 20) - count;
    start_sample(0);
    for (uint32_t at = 0; at < count; at += PER_PACKET) {
        work_of_enters(lowest + at, 1 + at, shift);
    }
    const uint64_t spent = work_of_enters(lowest + count / 2, 1 + count, shift);
    EXPECT_EQ(entity_count(), count);
    finish();
    return spent;
}

START_TEST(a_packet_costs_little_more_in_a_copy_fifty_times_as_large)
{
    const uint32_t shift = 47 * (uint32_t)_i;
    const uint64_t small = work_in_copy_of(1000, shift), large = work_in_copy_of(50000, shift);
    EXPECT(small > PER_PACKET && small < 3000 * (uint64_t)PER_PACKET);
    EXPECT_MSG(large < MOST_GROWTH * small, "from %" PRIu64 " to %" PRIu64, small, large);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_packet_costs_little_more_in_a_copy_fifty_times_as_large, 2);
}
