/* The coding of a fence against those before it. These need no server. */
#include "net/cluster/forecast.h"
#include "net/cluster/piece.h"
#include "tests/support/allocator.h"
#include "tests/support/game_db.h"

typedef struct pair {
    test_allocator allocator;
    orr_heap heap;
    orr_forecast encoder, decoder;
    orr_packer packer;
    orr_bytes code, decoded;
} pair;

static void pair_start(pair *both)
{
    *both = (pair){.heap = TEST_HEAP(&both->allocator)};
    both->encoder.heap = both->decoder.heap = both->packer.heap = &both->heap;
}

static void pair_end(pair *both)
{
    orr_forecast_free(&both->encoder);
    orr_forecast_free(&both->decoder);
    orr_packer_free(&both->packer);
    ORR_VEC_FREE(&both->code);
    ORR_VEC_FREE(&both->decoded);
    EXPECT_EQ(both->allocator.live_bytes, 0);
}

static orr_status decode(pair *both, const uint8_t *code, size_t size)
{
    both->decoded.count = 0;
    return orr_forecast_decode(&both->decoder, (orr_byte_reader){code, size, false},
                               &both->decoded);
}

/* A call that fails for memory is made again. */
static void pass(pair *both, const uint8_t *bytes, size_t size)
{
    both->code.count = 0;
    orr_status status = orr_forecast_encode(&both->encoder, bytes, size, &both->code);
    EXPECT_OK(status == ORR_NO_MEMORY
                  ? orr_forecast_encode(&both->encoder, bytes, size, &both->code)
                  : status);
    status = decode(both, both->code.items, both->code.count);
    EXPECT_OK(status == ORR_NO_MEMORY ? decode(both, both->code.items, both->code.count) : status);
    EXPECT(both->decoded.count == size && memcmp(both->decoded.items, bytes, size) == 0);
}

/* Strings that are edited at random */

enum { LONGEST = 4096 };

typedef struct text {
    uint8_t bytes[LONGEST];
    size_t size;
} text;

static void edit(text *one, test_rng *rng)
{
    const size_t at = test_below(rng, one->size + 1), tail = one->size - at;
    const size_t length = test_below(rng, test_below(rng, 2) ? 9 : LONGEST / 2);
    const uint32_t kind = test_below(rng, 6);
    if (kind < 2 && one->size + length <= LONGEST) {
        memmove(one->bytes + at + length, one->bytes + at, tail);
        for (size_t byte = 0; byte < length; byte++) {
            one->bytes[at + byte] = kind == 0 ? 0 : (uint8_t)test_random(rng);
        }
        one->size += length;
    } else if (kind == 2 && length <= tail) {
        memmove(one->bytes + at, one->bytes + at + length, tail - length);
        one->size -= length;
    } else if (kind == 3) {
        for (size_t byte = at; byte < one->size; byte += 4) {
            one->bytes[byte] += (uint8_t)length;
        }
    } else if (kind == 4 && length == 0) {
        one->size = at;
    }
}

static void pass_edits(pair *both, text *one, test_rng *rng, size_t count)
{
    for (; count > 0; count--) {
        for (uint32_t left = test_below(rng, 4); left > 0; left--) {
            edit(one, rng);
        }
        pass(both, one->bytes, one->size);
    }
}

START_TEST(any_series_comes_back_as_it_was)
{
    test_rng rng = test_rng_start(0);
    for (size_t series = 0; series < test_scale(100); series++) {
        pair both;
        pair_start(&both);
        pass_edits(&both, &(text){0}, &rng, 100);
        pair_end(&both);
    }
}
END_TEST

START_TEST(a_call_that_fails_for_memory_can_be_made_again)
{
    for (size_t call = 1, failures = 1; failures > 0; call++) {
        test_rng rng = test_rng_start(0);
        pair both;
        pair_start(&both);
        both.allocator.fail_at = call;
        pass_edits(&both, &(text){0}, &rng, 60);
        failures = both.allocator.failures;
        EXPECT(failures > 0 || call > 7);
        pair_end(&both);
    }
}
END_TEST

START_TEST(a_damaged_code_is_refused_or_gives_a_string_and_a_refusal_changes_nothing)
{
    test_rng rng = test_rng_start(0);
    size_t refusals = 0;
    for (size_t trial = 0; trial < test_scale(2000); trial++) {
        pair both;
        text one = {0};
        pair_start(&both);
        pass_edits(&both, &one, &rng, 10);
        edit(&one, &rng);
        orr_bytes *code = &both.code;
        code->count = 0;
        EXPECT_OK(orr_forecast_encode(&both.encoder, one.bytes, one.size, code));
        EXPECT_STATUS(decode(&both, code->items, test_below(&rng, code->count)), ORR_CORRUPT);
        /* In the head, or among the steps. */
        const size_t at = trial % 2
                              ? test_below(&rng, 8)
                              : code->count - 1 - test_below(&rng, ORR_MIN(code->count, 200u));
        const uint8_t flipped = (uint8_t)(1 << test_below(&rng, 8));
        code->items[at] ^= flipped;
        const orr_status status = decode(&both, code->items, code->count);
        code->items[at] ^= flipped;
        if (status != ORR_OK) {
            EXPECT_STATUS(status, ORR_CORRUPT);
            EXPECT_OK(decode(&both, code->items, code->count));
            EXPECT(both.decoded.count == one.size &&
                   memcmp(both.decoded.items, one.bytes, one.size) == 0);
            refusals++;
        }
        pair_end(&both);
    }
    EXPECT(refusals > 1000);
}
END_TEST

/* Crowds, laid out as a fence has them */

enum { MOVERS = 4000, TICKS = 30 };

typedef struct crowd {
    const char *name;
    double most_share; /* Of the bytes that it is stored in with no forecast. */
    double steering;   /* The change of speed in a tick. */
    double stopping;   /* The chance in a tick to stop or to start. Rows then have their ids. */
    bool has_odd_head; /* Which differs in length from tick to tick. */
    bool teleports;
} crowd;

static const crowd crowds[] = {
    {"straight", 0.05, .steering = 0},
    {"behind a head of any length", 0.2, .has_odd_head = true},
    {"steering", 0.4, .steering = 0.005},
    {"stopping and starting", 0.3, .stopping = 0.005},
    {"teleporting", 1.05, .teleports = true},
};

typedef struct mover {
    float at[3];
    float speed[3];
    bool has_stopped;
} mover;

static void move(mover *one, const crowd *kind, test_rng *rng, bool is_placed)
{
    one->has_stopped ^=
        test_between(rng, 0, 1) < (is_placed ? kind->stopping : 40 * kind->stopping);
    for (size_t axis = 0; axis < 3; axis++) {
        if (!is_placed || kind->teleports) {
            one->at[axis] = (float)test_between(rng, -2000, 2000);
            one->speed[axis] = (float)test_between(rng, -0.2, 0.2);
        }
        one->speed[axis] += (float)test_between(rng, -kind->steering, kind->steering);
        one->at[axis] += one->has_stopped ? 0 : one->speed[axis];
    }
}

static size_t stored_size(pair *both, const uint8_t *bytes, size_t size)
{
    EXPECT_OK(orr_piece_make(&both->packer, bytes, size, 0));
    return both->packer.piece.count;
}

START_TEST(movers_take_fewer_bytes_and_noise_hardly_more)
{
    static mover movers[MOVERS];
    static uint8_t fence[256 + MOVERS * (sizeof(orr_entity) + sizeof movers->at)];
    const crowd *kind = &crowds[_i];
    test_rng rng = test_rng_start(0);
    size_t plain = 0, coded = 0;
    pair both;
    pair_start(&both);
    memset(movers, 0, sizeof movers);
    for (size_t tick = 0; tick < TICKS; tick++) {
        uint8_t *end = fence + (kind->has_odd_head ? test_below(&rng, 256) : 86);
        for (orr_entity id = 0; id < MOVERS; id++) {
            move(&movers[id], kind, &rng, tick > 0);
            if (!movers[id].has_stopped) {
                end = mempcpy(end, &id, kind->stopping > 0 ? sizeof id : 0);
                end = mempcpy(end, movers[id].at, sizeof movers->at);
            }
        }
        pass(&both, fence, (size_t)(end - fence));
        /* The first two only teach it. */
        if (tick >= 2) {
            plain += stored_size(&both, fence, (size_t)(end - fence));
            coded += stored_size(&both, both.code.items, both.code.count);
        }
    }
    EXPECT_MSG((double)coded < kind->most_share * (double)plain, "%s: %zu bytes in place of %zu",
               kind->name, coded, plain);
    pair_end(&both);
}
END_TEST

void test_register(void)
{
    test_add(any_series_comes_back_as_it_was);
    test_add(a_call_that_fails_for_memory_can_be_made_again);
    test_add(a_damaged_code_is_refused_or_gives_a_string_and_a_refusal_changes_nothing);
    test_add_loop(movers_take_fewer_bytes_and_noise_hardly_more, LENGTH(crowds));
}
