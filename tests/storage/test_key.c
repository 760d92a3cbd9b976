#include "storage/rows/index_key.h"
#include "tests/support/test.h"

#include <math.h>

static const orr_record journal_record = {.name = "C"};

static orr_field field_of(uint32_t type, uint32_t size)
{
    return (orr_field){.name = "a", .type = type, .offset = 1, .size = size, .count = 1};
}

static long double number_of(uint32_t type, const void *bytes)
{
    union {
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint64_t u64;
        float f32;
        double f64;
    } as = {.u64 = 0};
    memcpy(&as, bytes, orr_type_of(type)->scalar_size);
    switch (type) {
    case ORR_I8:
        return as.i8;
    case ORR_I16:
        return as.i16;
    case ORR_I32:
        return as.i32;
    case ORR_I64:
        return (long double)as.i64;
    case ORR_F32:
        return as.f32;
    case ORR_F64:
        return as.f64;
    default:
        return (long double)as.u64;
    }
}

/* These bytes make zeros of both signs, infinities, NaNs and extremes come up often. */
static void random_bytes(test_rng *rng, uint8_t *bytes, size_t size)
{
    static const uint8_t telling[] = {0, 0, 0x80, 0x7f, 0xff, 0xf0, 1};
    const size_t zeros = test_below(rng, size + 1);
    for (size_t at = 0; at < size; at++) {
        bytes[at] = at < zeros ? 0 : telling[test_below(rng, sizeof telling)];
    }
}

START_TEST(keys_are_in_the_order_of_their_numbers_with_nan_last)
{
    const uint32_t type = _i < 10 ? (uint32_t)(ORR_I8 + _i) : ORR_ENTITY;
    const orr_field field = field_of(type, orr_type_of(type)->scalar_size);
    test_rng rng = test_rng_start(type);
    for (size_t round = 0; round < test_scale(10000); round++) {
        uint8_t values[2][9];
        uint8_t keys[3][8];
        bool beyond;
        for (int side = 0; side < 2; side++) {
            random_bytes(&rng, values[side] + 1, field.size);
            orr_index_key_of_value(&field, values[side], keys[side]);
        }
        const long double a = number_of(type, values[0] + 1);
        const long double b = number_of(type, values[1] + 1);
        const int wanted = isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
        const int order = memcmp(keys[0], keys[1], field.size);
        EXPECT_EQ((order > 0) - (order < 0), wanted);
        EXPECT_STATUS(orr_index_key_of_argument(&journal_record, &field, values[0] + 1, field.size,
                                                keys[2], &beyond),
                      isnan(a) ? ORR_INVALID : ORR_OK);
        EXPECT(isnan(a) || (!beyond && memcmp(keys[0], keys[2], field.size) == 0));
    }
}
END_TEST

START_TEST(text_ends_at_its_nul_and_may_be_too_long_to_match)
{
    const orr_field field = field_of(ORR_STRING, 4);
    uint8_t key[4];
    bool beyond;
    orr_index_key_of_value(&field, "-ab\0x", key);
    EXPECT(memcmp(key, "ab\0", 4) == 0);
    EXPECT_OK(orr_index_key_of_argument(&journal_record, &field, "abcdef", 3, key, &beyond));
    EXPECT(!beyond && memcmp(key, "abc", 4) == 0);
    EXPECT_OK(orr_index_key_of_argument(&journal_record, &field, "abcd\0f", 6, key, &beyond));
    EXPECT(!beyond && memcmp(key, "abcd", 4) == 0);
    EXPECT_OK(orr_index_key_of_argument(&journal_record, &field, "abcde", 5, key, &beyond));
    EXPECT(beyond && memcmp(key, "abcd", 4) == 0);
}
END_TEST

START_TEST(a_key_of_the_wrong_size_is_refused)
{
    const orr_field field = field_of(ORR_I64, 8);
    uint8_t key[8];
    bool beyond;
    EXPECT_REFUSED(
        orr_index_key_of_argument(&journal_record, &field, &(int32_t){1}, 4, key, &beyond),
        ORR_INVALID, "C.a is i64, so its key has 8 bytes, not 4");
    EXPECT_REFUSED(orr_index_key_of_argument(&journal_record, &field, NULL, 8, key, &beyond),
                   ORR_INVALID, "NULL");
}
END_TEST

void test_register(void)
{
    test_add_loop(keys_are_in_the_order_of_their_numbers_with_nan_last, 11);
    test_add(text_ends_at_its_nul_and_may_be_too_long_to_match);
    test_add(a_key_of_the_wrong_size_is_refused);
}
