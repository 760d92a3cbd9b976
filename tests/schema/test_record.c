#include "schema/value.h"
#include "tests/schema/fixture.h"

#include <math.h>
#include <stdio.h>

typedef struct Mixed {
    bool flag;
    double weight;
    char name[5];
    int16_t scores[3];
    orr_entity friends[2];
    float box[4];
    uint32_t team;
    uint8_t level;
} Mixed;

static const orr_field_desc mixed_fields[] = {
    ORR_FIELD(Mixed, flag, ORR_BOOL),
    ORR_FIELD(Mixed, weight, ORR_F64, .index = ORR_INDEX_ORDERED),
    ORR_FIELD(Mixed, name, ORR_STRING, .default_value = "fives", .index = ORR_INDEX_UNIQUE),
    ORR_FIELD(Mixed, scores, ORR_I16, .count = 3, .default_value = (const int16_t[]){1, 2, 3}),
    ORR_FIELD(Mixed, friends, ORR_ENTITY, .count = 2),
    ORR_FIELD(Mixed, box, ORR_AABB2F, .spatial = ORR_SPATIAL_STATIC, .category = "team"),
    ORR_FIELD(Mixed, team, ORR_U32),
    ORR_FIELD(Mixed, level, ORR_U8),
};
static const orr_component_desc mixed = ORR_COMPONENT(Mixed, mixed_fields);

static orr_status try_record(const orr_component_desc *desc)
{
    const orr_record *record = NULL;
    const orr_status status = orr_record_make(&heap, desc, ORR_FIRST_OWN_COMPONENT, &record);
    orr_record_release(record);
    EXPECT_EQ(allocator.live_bytes, 0);
    return status;
}

#define TRY_FIELDS(mode, ...) try_record(DESC("C", .storage = (mode), FIELDS(__VA_ARGS__)))
#define REFUSES(words, mode, ...) EXPECT_REFUSED(TRY_FIELDS(mode, __VA_ARGS__), ORR_INVALID, words)

START_TEST(a_record_has_the_compilers_layout_and_what_follows_from_it)
{
    const orr_record *record = record_of(&mixed);
    const Mixed *defaults = (const Mixed *)record->defaults;
    EXPECT_EQ(record->size, sizeof(Mixed));
    EXPECT_EQ(record->revision, 1);
    EXPECT(memcmp(defaults->name, "fives", 5) == 0 && defaults->scores[2] == 3);
    EXPECT(record->spatial == orr_record_field(record, "box"));
    EXPECT_EQ(record->category->offset, offsetof(Mixed, team));
    EXPECT_EQ(record->index_count, 2);
    EXPECT(record->keys[1].fields[0] == &record->fields[2] &&
           record->fields[2].index_position == 1);
    EXPECT(record->has_entity_fields && record->entity_offset_count == 2);
    EXPECT_EQ(record->entity_offsets[1], offsetof(Mixed, friends[1]));
    EXPECT(orr_record_field(record, "Box") == NULL);
    orr_record_release(record);
}
END_TEST

START_TEST(a_description_makes_the_same_record_again)
{
    const orr_record *record = record_of(&mixed);
    orr_field_desc fields[ORR_COUNT_OF(mixed_fields)];
    orr_component_desc desc = orr_record_describe(record);
    for (size_t at = 0; at < desc.field_count; at++) {
        fields[at] = orr_record_describe_field(record, at);
        EXPECT_EQ(fields[at].offset, mixed_fields[at].offset);
    }
    desc.fields = fields;
    const orr_record *again = record_of(&desc);
    EXPECT(memcmp(again->defaults, record->defaults, sizeof(Mixed)) == 0);
    EXPECT(again->category != NULL && again->index_count == 2);
    orr_record_release(again);
    orr_record_release(record);
}
END_TEST

START_TEST(types_are_numbered_without_gaps)
{
    orr_type_info info = ORR_INIT(orr_type_info);
    uint32_t type = 1;
    for (; orr_type_describe(type, &info) == ORR_OK; type++) {
        EXPECT_EQ(orr_choice_value(ORR_CHOICE_TYPE, info.name), type);
        EXPECT_EQ(info.size, info.scalars * orr_type_of(info.scalar)->scalar_size);
    }
    EXPECT_EQ(type, ORR_SPHERE3D + 1);
    EXPECT(strcmp(info.name, "sphere3d") == 0 && info.size == 32 && info.dimensions == 3);
    EXPECT_STATUS(orr_type_describe(0, &info), ORR_NOT_FOUND);
    EXPECT_STATUS(orr_type_describe(1, NULL), ORR_INVALID);
}
END_TEST

START_TEST(a_struct_that_differs_from_its_record_is_refused_by_field)
{
    orr_field_desc fields[ORR_COUNT_OF(mixed_fields)];
    orr_component_desc desc = mixed;
    desc.fields = memcpy(fields, mixed_fields, sizeof fields);
    fields[3].count = 0;
    EXPECT_REFUSED(try_record(&desc), ORR_INVALID, "Mixed.scores: the member has 6 bytes");
    fields[3].count = 3;
    fields[1].offset = 1;
    EXPECT_REFUSED(try_record(&desc), ORR_INVALID, "Mixed.weight: the member is at offset 1");
    fields[1] = mixed_fields[1];
    desc.size += 8;
    EXPECT_REFUSED(try_record(&desc), ORR_INVALID, "Mixed: the struct has");
    fields[0].struct_size = 0;
    EXPECT_REFUSED(try_record(&desc), ORR_INVALID, "struct_size");
    desc.fields = NULL;
    EXPECT_REFUSED(try_record(&desc), ORR_INVALID, "NULL");
    EXPECT_REFUSED(try_record(DESC("Tag", .size = 1)), ORR_INVALID, "the struct has 1 bytes");
}
END_TEST

START_TEST(names_must_suit_sql_and_c)
{
    static const char *const bad[] = {NULL,   "",      "9lives", "a b",      "a..b",    ".a",
                                      "a.",   "a.1",   "a\"b",   "\xc3\xa9", "struct",  "NULL",
                                      "_Big", "__low", "orr_db", "SQLite_x", "sqlite.x"};
    for (size_t at = 0; at < ORR_COUNT_OF(bad); at++) {
        EXPECT_REFUSED(try_record(DESC(bad[at])), ORR_INVALID, "name");
    }
    EXPECT_REFUSED(try_record(DESC("a\033[2J")), ORR_INVALID, "\"a?[2J\"");
    char name[ORR_MAX_NAME + 2] = {0};
    EXPECT_OK(try_record(DESC(memset(name, 'x', ORR_MAX_NAME))));
    EXPECT_STATUS(try_record(DESC(memset(name, 'x', ORR_MAX_NAME + 1))), ORR_LIMIT);
    EXPECT_OK(try_record(DESC("Game.Terrain_2", FIELDS(FIELD("order", ORR_U8)))));
    REFUSES("C: the field name \"a.b\"", 0, FIELD("a.b", ORR_U8));
    REFUSES("hp and HP", 0, FIELD("hp", ORR_U8), FIELD("HP", ORR_U8));
    REFUSES("C.a: the field name", 0, FIELD("a", ORR_U8, .renamed_from = "?"));
    REFUSES("both renamed from z", 0, FIELD("a", ORR_U8, .renamed_from = "z"),
            FIELD("b", ORR_U8, .renamed_from = "z"));
}
END_TEST

START_TEST(fields_that_make_no_sense_are_refused_with_the_reason)
{
    const uint32_t in_place = ORR_SINGLE_VERSION;
    REFUSES("no storage mode 3", 3, FIELD("a", ORR_U8));
    REFUSES("C.a: there is no field type 99", 0, FIELD("a", 99));
    REFUSES("needs a length", 0, FIELD("a", ORR_STRING));
    REFUSES("only a string", 0, FIELD("a", ORR_U8, .length = 2));
    REFUSES("only an entity field", 0, FIELD("a", ORR_U8, .on_destroy = ORR_ON_DESTROY_CLEAR));
    REFUSES("longer than", 0, FIELD("a", ORR_STRING, .length = 2, .default_value = "abc"));
    REFUSES("default of C.a is not", 0,
            FIELD("a", ORR_STRING, .length = 2, .default_value = "\xff"));
    REFUSES("no kind of index", 0, FIELD("a", ORR_U8, .index = 4));
    REFUSES("has no commit", in_place, FIELD("a", ORR_U8, .index = ORR_INDEX_UNIQUE));
    REFUSES("needs a versioned", ORR_TRANSIENT, FIELD("a", ORR_U8, .index = ORR_INDEX_UNIQUE));
    REFUSES("single integer", 0, FIELD("a", ORR_BOOL, .index = 1));
    REFUSES("single integer", 0, FIELD("a", ORR_VEC2F, .index = 1));
    REFUSES("single integer", 0, FIELD("a", ORR_U8, .count = 2, .index = 1));
    REFUSES("only a spatial", 0, FIELD("a", ORR_VEC2F, .margin = 1));
    REFUSES("unknown", 0, FIELD("a", ORR_VEC2F, .spatial = 3));
    REFUSES("unknown", 0, FIELD("a", ORR_VEC2F, .spatial = 1, .space = 2));
    REFUSES("vec, aabb or sphere", 0, FIELD("a", ORR_QUATF, .spatial = 1));
    REFUSES("local space", 0, FIELD("a", ORR_VEC3F, .spatial = 1, .space = ORR_SPACE_LOCAL));
    REFUSES("margin", 0, FIELD("a", ORR_VEC2F, .spatial = 1, .margin = -1));
    REFUSES("margin", 0, FIELD("a", ORR_VEC2F, .spatial = 1, .margin = NAN));
    REFUSES("category b", 0, FIELD("a", ORR_VEC2F, .spatial = 1, .category = "b"));
    REFUSES("category b", 0, FIELD("a", ORR_VEC2F, .spatial = 1, .category = "b"),
            FIELD("b", ORR_I32));
    REFUSES("one spatial field", 0, FIELD("a", ORR_VEC2F, .spatial = 1),
            FIELD("b", ORR_VEC2F, .spatial = 2));
}
END_TEST

START_TEST(limits_can_be_reached_and_not_passed)
{
    EXPECT_OK(TRY_FIELDS(0, FIELD("a", ORR_ENTITY, .count = ORR_MAX_COMPONENT_SIZE / 8)));
    EXPECT_STATUS(
        TRY_FIELDS(0, FIELD("a", ORR_U8, .count = ORR_MAX_COMPONENT_SIZE), FIELD("b", ORR_U8)),
        ORR_LIMIT);
    EXPECT_STATUS(TRY_FIELDS(0, FIELD("a", ORR_STRING, .length = 65536, .count = 65536)),
                  ORR_LIMIT);
    EXPECT_OK(TRY_FIELDS(0, FIELD("a", ORR_STRING, .length = ORR_MAX_KEY_LENGTH, .index = 1)));
    EXPECT_STATUS(
        TRY_FIELDS(0, FIELD("a", ORR_STRING, .length = ORR_MAX_KEY_LENGTH + 1, .index = 1)),
        ORR_LIMIT);
    static char names[ORR_MAX_FIELDS + 1][8];
    static orr_field_desc fields[ORR_MAX_FIELDS + 1];
    for (int at = 0; at <= ORR_MAX_FIELDS; at++) {
        snprintf(names[at], sizeof names[at], "f%d", at);
        fields[at] = (orr_field_desc)FIELD(names[at], ORR_STRING, .length = 3, .index = 1);
    }
    EXPECT_OK(try_record(DESC("C", .fields = fields, .field_count = ORR_MAX_FIELDS)));
    EXPECT_STATUS(try_record(DESC("C", .fields = fields, .field_count = ORR_MAX_FIELDS + 1)),
                  ORR_LIMIT);
}
END_TEST

/* Each number of each spatial type takes each awkward value, in an array that is not aligned. */
START_TEST(bounds_must_be_finite_and_in_order)
{
    static const double awkward[] = {NAN, INFINITY, -INFINITY, -1, 1, -0.0};
    const orr_type *type = orr_type_of((uint32_t)(ORR_VEC2F + _i));
    const orr_record *record =
        record_of(DESC("C", FIELDS(FIELD("at", (uint32_t)(ORR_VEC2F + _i), .spatial = 1))));
    for (size_t position = 0; position < type->scalars; position++) {
        for (size_t at = 0; at < ORR_COUNT_OF(awkward); at++) {
            const double number = awkward[at];
            uint8_t values[1 + 3 * 48] = {0};
            memcpy(values + 1 + 2 * (size_t)record->size + position * type->scalar_size,
                   type->scalar == ORR_F64 ? (const void *)&number : &(float){(float)number},
                   type->scalar_size);
            const bool is_inverted = position >= type->dimensions
                                         ? number < 0
                                         : type->geometry == ORR_GEOMETRY_BOX && number > 0;
            const bool is_bad = !isfinite(number) || is_inverted;
            EXPECT_OK(orr_values_admit(record, values + 1, 2));
            EXPECT_REFUSED(orr_values_admit(record, values + 1, 3), is_bad ? ORR_INVALID : ORR_OK,
                           is_bad ? "C.at has NaN, infinite or inverted bounds, at index 2" : NULL);
        }
    }
    orr_record_release(record);
}
END_TEST

START_TEST(strings_must_be_utf8_up_to_their_end)
{
    static const char good[][5] = {
        "", "abcd", "\xc3\xa9\xc2\x80", "\xef\xbf\xbf", "\xf4\x8f\xbf\xbf", "a\0\xff"};
    static const char bad[][5] = {"\x80",
                                  "\xc1\xbf",
                                  "\xe0\x9f\xbf",
                                  "\xed\xa0\x80",
                                  "\xf0\x8f\xbf\xbf",
                                  "\xf4\x90\x80\x80",
                                  "\xf8\x88\x80\x80",
                                  "abc\xc3",
                                  "\xe2\x82",
                                  "\xc3z"};
    const orr_record *record = record_of(DESC("C", FIELDS(FIELD("text", ORR_STRING, .length = 4))));
    for (size_t at = 0; at < ORR_COUNT_OF(good); at++) {
        EXPECT_OK(orr_values_admit(record, good[at], 1));
    }
    for (size_t at = 0; at < ORR_COUNT_OF(bad); at++) {
        EXPECT_REFUSED(orr_values_admit(record, bad[at], 1), ORR_INVALID, "C.text is not valid");
    }
    orr_record_release(record);
}
END_TEST

START_TEST(keys_bools_and_transforms_are_checked_and_plain_floats_are_not)
{
    const orr_record *record = record_of(&mixed);
    Mixed value = {.weight = INFINITY};
    EXPECT_OK(orr_values_admit(record, &value, 1));
    value.weight = NAN;
    EXPECT_REFUSED(orr_values_admit(record, &value, 1), ORR_INVALID, "Mixed.weight");
    memset(&value.flag, 2, 1);
    EXPECT_REFUSED(orr_values_admit(record, &value, 1), ORR_INVALID, "Mixed.flag");
    orr_record_release(record);

    record = record_of(DESC("C", FIELDS(FIELD("speed", ORR_VEC3F))));
    EXPECT(!record->needs_admission && !record->needs_canonicalising);
    orr_record_release(record);

    const orr_schema *schema = initial_schema();
    orr_transform transform = ORR_TRANSFORM_AT(1, 2, 3);
    EXPECT_OK(orr_values_admit(schema->components[ORR_LOCAL_TRANSFORM], &transform, 1));
    transform.rotation[3] = INFINITY;
    EXPECT_REFUSED(orr_values_admit(schema->components[ORR_LOCAL_TRANSFORM], &transform, 1),
                   ORR_INVALID, "LocalTransform.rotation");
    orr_schema_release(schema);
}
END_TEST

START_TEST(equal_values_get_equal_bytes)
{
    const orr_record *record = record_of(&mixed);
    uint8_t values[2][sizeof(Mixed)];
    uint8_t wanted[2][sizeof(Mixed)] = {{0}};
    memset(values, 1, sizeof values);
    for (size_t at = 0; at < 2 * ORR_COUNT_OF(mixed_fields); at++) {
        memset(wanted[at % 2] + mixed_fields[at / 2].offset, 1, mixed_fields[at / 2].size);
    }
    values[1][offsetof(Mixed, name[2])] = 0;
    memset(&wanted[1][offsetof(Mixed, name[2])], 0, 3);
    orr_values_canonicalise(record, values, 2);
    EXPECT(memcmp(values, wanted, sizeof values) == 0);
    orr_record_release(record);
}
END_TEST

void test_register(void)
{
    test_add(a_record_has_the_compilers_layout_and_what_follows_from_it);
    test_add(a_description_makes_the_same_record_again);
    test_add(types_are_numbered_without_gaps);
    test_add(a_struct_that_differs_from_its_record_is_refused_by_field);
    test_add(names_must_suit_sql_and_c);
    test_add(fields_that_make_no_sense_are_refused_with_the_reason);
    test_add(limits_can_be_reached_and_not_passed);
    test_add_loop(bounds_must_be_finite_and_in_order, ORR_SPHERE3D - ORR_VEC2F + 1);
    test_add(strings_must_be_utf8_up_to_their_end);
    test_add(keys_bools_and_transforms_are_checked_and_plain_floats_are_not);
    test_add(equal_values_get_equal_bytes);
}
