/* The values of spatial fields. */
#include "tests/support/shape_table.h"

START_TEST(each_field_type_has_its_format)
{
    static const uint8_t sizes[SHAPE_TYPES] = {8, 12, 16, 24, 16, 24, 32, 48, 12, 16, 24, 32};
    for (uint32_t type = 0; type < SHAPE_TYPES; type++) {
        EXPECT_EQ(orr_shape_format_of(ORR_VEC2F + type).size, sizes[type]);
    }
    const orr_shape_format sphere = orr_shape_format_of(ORR_SPHERE3D);
    EXPECT(sphere.kind == ORR_SHAPE_SPHERE && sphere.dimensions == 3 && sphere.is_double);
    EXPECT_EQ(orr_shape_format_of(ORR_MAT4F).size, 0);
}
END_TEST

static void expect_fault(orr_shape_format format, orr_solid solid, const char *words)
{
    const shape_row row = shape_row_of(format, solid, 0);
    const char *fault = orr_shape_fault(format, row.shape);
    EXPECT(words == NULL ? fault == NULL : fault != NULL && strstr(fault, words) != NULL);
}

START_TEST(a_fault_is_named)
{
    const orr_shape_format format = orr_shape_format_of(ORR_VEC2F + (uint32_t)_i);
    expect_fault(format, (orr_solid){{1, 2, 3}, {1, 2, 3}, 0}, NULL);
    expect_fault(format, (orr_solid){{1, NAN, 3}, {4, 5, 6}, 1}, "NaN");
    expect_fault(format, (orr_solid){{-INFINITY, 2, 3}, {4, 5, 6}, 1}, "infinite");
    expect_fault(format, (orr_solid){{5, 0, 0}, {1, 1, 1}, 1},
                 format.kind == ORR_SHAPE_BOX ? "inverted" : NULL);
    expect_fault(format, (orr_solid){{0, 0, 0}, {1, 1, 1}, -1},
                 format.kind == ORR_SHAPE_SPHERE ? "negative radius" : NULL);
}
END_TEST

START_TEST(a_transform_turns_scales_and_moves_a_shape)
{
    /* A quarter turn about z, twice the size, and then to (10, 20, 30). */
    static const float matrix[16] = {0, 2, 0, 0, -2, 0, 0, 0, 0, 0, 2, 0, 10, 20, 30, 1};
    const orr_shape_format format = orr_shape_format_of(ORR_VEC2F + (uint32_t)_i);
    const bool is_box = format.kind == ORR_SHAPE_BOX;
    const shape_row local = shape_row_of(format, (orr_solid){{1, 2, 3}, {2, 4, 6}, 5}, 0);
    const shape_row world =
        shape_row_of(format, (orr_solid){{is_box ? 2 : 6, 22, 36}, {6, 24, 42}, 10}, 0);
    uint8_t carried[ORR_MAX_SHAPE_SIZE];
    orr_shape_transform(format, local.shape, matrix, carried);
    EXPECT(memcmp(carried, world.shape, format.size) == 0);
    double centre[3];
    orr_shape_centre(format, carried, centre);
    EXPECT(centre[0] == (is_box ? 4 : 6) && centre[1] == (is_box ? 23 : 22));
    EXPECT(centre[2] == (format.dimensions == 2 ? 0 : (is_box ? 39 : 36)));

    const shape_row invalid = shape_row_of(format, (orr_solid){{5, 0, 0}, {1, 1, 1}, -1}, 0);
    orr_shape_transform(format, invalid.shape, matrix, carried);
    EXPECT((orr_shape_fault(format, carried) == NULL) == (format.kind == ORR_SHAPE_POINT));
}
END_TEST

START_TEST(doubles_round_to_the_next_float_outward)
{
    const double values[] = {0, 1, 0.1, 1e-50, 1e-40, 16777217, FLT_MAX, 1e39, DBL_MAX};
    for (size_t at = 0; at < 2 * ORR_COUNT_OF(values); at++) {
        const double value = at % 2 ? -values[at / 2] : values[at / 2];
        const float below = orr_float_floor(value);
        const float above = orr_float_ceiling(value);
        EXPECT(below <= value && nextafterf(below, INFINITY) > value);
        EXPECT(above >= value && nextafterf(above, -INFINITY) < value);
    }
}
END_TEST

void test_register(void)
{
    test_add(each_field_type_has_its_format);
    test_add_loop(a_fault_is_named, SHAPE_TYPES);
    test_add_loop(a_transform_turns_scales_and_moves_a_shape, SHAPE_TYPES);
    test_add(doubles_round_to_the_next_float_outward);
}
