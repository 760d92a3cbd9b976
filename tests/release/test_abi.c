/* Holds the public headers to abi.h, decoder_abi.h and cluster_abi.h. */
#include "tests/support/test.h"

#include <orrery/cluster.h>
#include <orrery_decoder.h>

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression): types and members. */
#define FUNCTION(name, result, parameters)                                                         \
    {                                                                                              \
        result(*const released) parameters = name;                                                 \
        EXPECT(_Generic(name, result(*) parameters : released != NULL, default : false));          \
    }
#define CALLBACK(name, result, parameters)                                                         \
    EXPECT(_Generic((name *)NULL, result(*) parameters : true, default : false));
#define FIXED_STRUCT(type, size) EXPECT_EQ(sizeof(type), size);
#define GROWING_STRUCT(type, size) EXPECT(sizeof(type) >= (size));
#define MEMBER(type, member, offset, size)                                                         \
    EXPECT_EQ(offsetof(type, member), offset);                                                     \
    EXPECT_EQ(sizeof(((type *)NULL)->member), size);
#define CONSTANT(name, value) EXPECT_EQ(name, value);

START_TEST(released_functions_structs_and_constants_are_unchanged)
{
    const orr_status start = ORR_OK;
    EXPECT_EQ(sizeof start, 4);
#include "tests/release/abi.h"
}
END_TEST

START_TEST(the_decoders_are_unchanged_too)
{
    EXPECT(sizeof(orr_decoder_status) == 4 && sizeof(orr_decoder_component) == 4);
    EXPECT(_Generic((orr_decoder_entity)0, orr_entity : true, default : false));
#include "tests/release/decoder_abi.h"
}
END_TEST

/* That library is optional, so its functions are not linked here. One constant is a fraction. */
#undef CONSTANT
#define CONSTANT(name, value) EXPECT((name) == (value));
#undef FUNCTION
#define FUNCTION(name, result, parameters)                                                         \
    EXPECT(_Generic(name, result(*) parameters : true, default : false));

START_TEST(the_cluster_librarys_are_unchanged_too){
#include "tests/release/cluster_abi.h"
} END_TEST
/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression) */

START_TEST(a_shorter_struct_gets_defaults_and_is_not_written_past)
{
    orr_db *db;
    orr_options options;
    memset(&options, 0xff, sizeof options);
    options.struct_size = offsetof(orr_options, workers);
    options.flags = 0;
    EXPECT_OK(orr_open(NULL, &options, &db));

    orr_stats stats;
    memset(&stats, 0xff, sizeof stats);
    stats.struct_size = offsetof(orr_stats, sequence);
    EXPECT_OK(orr_get_stats(db, &stats));
    EXPECT_EQ(stats.struct_size, offsetof(orr_stats, sequence));
    EXPECT_EQ(stats.tick, 0);
    EXPECT(stats.sequence == UINT64_MAX);
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(a_longer_struct_is_taken_only_while_its_new_members_are_zero)
{
    struct {
        orr_options known;
        uint64_t later;
    } options = {{.struct_size = sizeof options}, 0};
    orr_db *db;
    EXPECT_OK(orr_open(NULL, &options.known, &db));
    EXPECT_OK(orr_close(db));
    options.later = 1;
    EXPECT_STATUS(orr_open(NULL, &options.known, &db), ORR_UNSUPPORTED);
}
END_TEST

/* orr_visit_revisions() gives out arrays of them, and a program steps by the size that it knows. */
START_TEST(a_field_description_never_grows)
{
    EXPECT_EQ(sizeof(orr_field_desc), 80);
}
END_TEST

void test_register(void)
{
    test_add(released_functions_structs_and_constants_are_unchanged);
    test_add(the_decoders_are_unchanged_too);
    test_add(the_cluster_librarys_are_unchanged_too);
    test_add(a_shorter_struct_gets_defaults_and_is_not_written_past);
    test_add(a_longer_struct_is_taken_only_while_its_new_members_are_zero);
    test_add(a_field_description_never_grows);
}
