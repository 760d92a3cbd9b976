#include "tests/schema/fixture.h"

#include <float.h>
#include <math.h>

static const orr_entity entity = 42;

/* Converts one value, and gives the fit of its first field. */
static orr_status convert(const orr_component_desc *before, const void *in,
                          const orr_component_desc *after, void *out, orr_fit *fit)
{
    const orr_record *from = record_of(before);
    const orr_record *to = record_of(after);
    orr_converter *converter = NULL;
    EXPECT_OK(
        orr_converter_make(&heap, from, to, after->migrate, after->migrate_context, &converter));
    const orr_status status = orr_convert(converter, &entity, in, out, 1);
    if (fit != NULL) {
        *fit = converter->sources[0].fit;
    }
    orr_free(converter);
    orr_record_release(from);
    orr_record_release(to);
    return status;
}

static orr_fit convert_field(orr_field_desc before, const void *in, orr_field_desc after, void *out)
{
    orr_fit fit;
    EXPECT_OK(convert(DESC("C", .fields = &before, .field_count = 1), in,
                      DESC("C", .revision = 2, .fields = &after, .field_count = 1), out, &fit));
    return fit;
}

#define OF(...) ((orr_field_desc)FIELD("a", __VA_ARGS__))

static void expect_conversion(orr_field_desc before, const void *in, orr_field_desc after,
                              orr_fit fit, const void *wanted, size_t size, int line)
{
    uint64_t out[8];
    EXPECT_MSG(convert_field(before, in, after, out) == fit, "the wrong fit on line %d", line);
    EXPECT_MSG(memcmp(out, wanted, size) == 0, "the wrong value on line %d", line);
}

#define BECOMES(before, in, after, fit, wanted)                                                    \
    expect_conversion(before, (in), after, (fit), (wanted), sizeof(wanted), __LINE__)
#define VALUES(type, ...) ((const type[]){__VA_ARGS__})

/* Values near the ends of a type are the hardest for another to hold. */
START_TEST(a_change_is_widening_exactly_if_every_value_survives)
{
    const void *const extremes[] = {
        [ORR_BOOL] = VALUES(bool, false, true),
        [ORR_I8] = VALUES(int8_t, INT8_MIN, INT8_MAX),
        [ORR_I16] = VALUES(int16_t, INT16_MIN, INT16_MAX),
        [ORR_I32] = VALUES(int32_t, INT32_MIN, INT32_MAX - 1),
        [ORR_I64] = VALUES(int64_t, INT64_MIN, INT64_MAX - 1),
        [ORR_U8] = VALUES(uint8_t, 0, UINT8_MAX),
        [ORR_U16] = VALUES(uint16_t, 0, UINT16_MAX),
        [ORR_U32] = VALUES(uint32_t, 0, UINT32_MAX - 1),
        [ORR_U64] = VALUES(uint64_t, 0, UINT64_MAX - 1),
        [ORR_F32] = VALUES(float, -FLT_MAX, 0.1f),
        [ORR_F64] = VALUES(double, -DBL_MAX, 0.1),
    };
    for (uint32_t from = ORR_BOOL; from <= ORR_F64; from++) {
        for (uint32_t to = ORR_BOOL; to <= ORR_F64; to++) {
            uint64_t there[2];
            uint64_t back[2];
            const orr_fit fit =
                convert_field(OF(from, .count = 2), extremes[from], OF(to, .count = 2), there);
            convert_field(OF(to, .count = 2), there, OF(from, .count = 2), back);
            const bool survives =
                memcmp(back, extremes[from], (size_t)2 * orr_type_of(from)->scalar_size) == 0;
            EXPECT_MSG(fit == (from == to ? ORR_FIT_SAME
                               : survives ? ORR_FIT_WIDER
                                          : ORR_FIT_NARROWER),
                       "type %u to %u has the fit %d", from, to, (int)fit);
        }
    }
}
END_TEST

START_TEST(narrowing_clamps_and_never_wraps)
{
    BECOMES(OF(ORR_I64, .count = 3), VALUES(int64_t, -300, -7, 300), OF(ORR_I8, .count = 3),
            ORR_FIT_NARROWER, VALUES(int8_t, -128, -7, 127));
    BECOMES(OF(ORR_I32), VALUES(int32_t, -1), OF(ORR_U64), ORR_FIT_NARROWER, VALUES(uint64_t, 0));
    BECOMES(OF(ORR_F64, .count = 4), VALUES(double, NAN, -2.9, INFINITY, -1e300),
            OF(ORR_I64, .count = 4), ORR_FIT_NARROWER,
            VALUES(int64_t, 0, -2, INT64_MAX, INT64_MIN));
    BECOMES(OF(ORR_F64, .count = 3), VALUES(double, 1e300, -INFINITY, 0.1), OF(ORR_F32, .count = 3),
            ORR_FIT_NARROWER, VALUES(float, FLT_MAX, -INFINITY, 0.1f));
    BECOMES(OF(ORR_I16, .count = 3), VALUES(int16_t, 256, 0, -1), OF(ORR_BOOL, .count = 3),
            ORR_FIT_NARROWER, VALUES(bool, true, false, true));
}
END_TEST

START_TEST(text_arrays_and_shapes_keep_what_fits)
{
    BECOMES(OF(ORR_STRING, .length = 2), "ab", OF(ORR_STRING, .length = 4, .default_value = "wxyz"),
            ORR_FIT_WIDER, "ab\0");
    BECOMES(OF(ORR_STRING, .length = 5), "a\xe2\x82\xacz", OF(ORR_STRING, .length = 3),
            ORR_FIT_NARROWER, "a\0");
    BECOMES(OF(ORR_I8, .count = 2), VALUES(int8_t, -1, 2),
            OF(ORR_I32, .count = 3, .default_value = VALUES(int32_t, 7, 8, 9)), ORR_FIT_WIDER,
            VALUES(int32_t, -1, 2, 9));
    BECOMES(OF(ORR_ENTITY, .count = 2), VALUES(uint64_t, 5, 6), OF(ORR_ENTITY), ORR_FIT_NARROWER,
            VALUES(uint64_t, 5));
    BECOMES(OF(ORR_AABB2F), VALUES(float, 1, 2, 3, 4), OF(ORR_AABB3D), ORR_FIT_WIDER,
            VALUES(double, 1, 2, 0, 3, 4, 0));
    BECOMES(OF(ORR_SPHERE2F), VALUES(float, 1, 2, 9), OF(ORR_SPHERE3F), ORR_FIT_WIDER,
            VALUES(float, 1, 2, 0, 9));
    BECOMES(OF(ORR_SPHERE3D), VALUES(double, 1, 2, 3, 9), OF(ORR_SPHERE2D), ORR_FIT_NARROWER,
            VALUES(double, 1, 2, 9));
    BECOMES(OF(ORR_U64), VALUES(uint64_t, 5), OF(ORR_ENTITY), ORR_FIT_UNRELATED,
            VALUES(uint64_t, 0));
    BECOMES(OF(ORR_VEC2F), VALUES(float, 1, 2), OF(ORR_STRING, .length = 2, .default_value = "x"),
            ORR_FIT_UNRELATED, "x");
}
END_TEST

START_TEST(a_declared_rename_is_applied_once)
{
    const orr_component_desc first = RECORD("C", FIELDS(FIELD("gold", ORR_U8), FIELD("b", ORR_U8)));
    const orr_component_desc second =
        RECORD("C", .revision = 2,
               FIELDS(FIELD("gold", ORR_U8), FIELD("coins", ORR_U8, .renamed_from = "gold")));
    orr_component_desc third = second;
    third.revision = 3;
    uint8_t out[2];
    EXPECT_OK(convert(&first, "\7\3", &third, out, NULL));
    EXPECT(out[0] == 0 && out[1] == 7);
    EXPECT_OK(convert(&second, "\1\7", &third, out, NULL));
    EXPECT(out[0] == 1 && out[1] == 7);
    EXPECT_OK(convert(&first, "\7\3",
                      DESC("C", .revision = 2,
                           FIELDS(FIELD("gold", ORR_U8, .renamed_from = "b"),
                                  FIELD("b", ORR_U8, .renamed_from = "gold"))),
                      out, NULL));
    EXPECT(out[0] == 3 && out[1] == 7);
}
END_TEST

static orr_status halve(void *context, orr_entity id, const orr_old_value *old, void *value)
{
    int32_t whole;
    EXPECT(id == entity && orr_old_revision(old) == 4 && *(float *)value == 9);
    EXPECT_REFUSED(orr_old_field(old, "whole", &whole, 2), ORR_INVALID, "has 4 bytes");
    ORR_TRY(orr_old_field(old, context, &whole, sizeof whole));
    *(float *)value = whole < 0 ? NAN : (float)whole / 2;
    return ORR_OK;
}

START_TEST(a_callback_finishes_the_value_or_abandons_the_migration)
{
    const orr_component_desc before = RECORD("C", .revision = 4, FIELDS(FIELD("whole", ORR_I32)));
    orr_component_desc after =
        RECORD("C", .revision = 7, .migrate = halve, .migrate_context = "whole",
               FIELDS(FIELD("half", ORR_F32, .index = 1, .default_value = &(float){9})));
    float out;
    EXPECT_OK(convert(&before, &(int32_t){5}, &after, &out, NULL));
    EXPECT(out == 2.5f);
    EXPECT_REFUSED(convert(&before, &(int32_t){-1}, &after, &out, NULL), ORR_INVALID,
                   "entity 42 cannot be migrated: C.half");
    after.migrate_context = "hole";
    EXPECT_REFUSED(convert(&before, &(int32_t){5}, &after, &out, NULL), ORR_NOT_FOUND,
                   "for entity 42: revision 4 of C has no field hole");
}
END_TEST

START_TEST(bad_bounds_carry_over_only_where_they_already_were)
{
    const float lost[2] = {NAN, 0};
    float out[2];
    const orr_component_desc plain =
        RECORD("C", .storage = ORR_SINGLE_VERSION, FIELDS(FIELD("at", ORR_VEC2F)));
    orr_component_desc before =
        RECORD("C", .storage = ORR_SINGLE_VERSION, FIELDS(FIELD("at", ORR_VEC2F, .spatial = 1)));
    orr_component_desc after = before;
    after.revision = 2;
    EXPECT_OK(convert(&before, lost, &after, out, NULL));
    EXPECT_REFUSED(convert(&plain, lost, &after, out, NULL), ORR_INVALID, "C.at");
    after.storage = ORR_VERSIONED;
    EXPECT_REFUSED(convert(&before, lost, &after, out, NULL), ORR_INVALID, "C.at");
}
END_TEST

void test_register(void)
{
    test_add(a_change_is_widening_exactly_if_every_value_survives);
    test_add(narrowing_clamps_and_never_wraps);
    test_add(text_arrays_and_shapes_keep_what_fits);
    test_add(a_declared_rename_is_applied_once);
    test_add(a_callback_finishes_the_value_or_abandons_the_migration);
    test_add(bad_bounds_carry_over_only_where_they_already_were);
}
