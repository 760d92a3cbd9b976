/* What the decoder makes of sound messages, and its calls. */
#include "tests/net/decoder_fixture.h"
#include "tests/support/allocator.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The last changes in words, such as "enter:5 +5.6 ~7.5 -8.2 leave:8". */
static const char *changes(void)
{
    static const char *const signs[] = {"", "enter:", "leave:", "+", "-", "~"};
    static char text[512];
    size_t count;
    const orr_decoder_change *list = orr_decoder_changes(trial.decoder, &count);
    char *end = text;
    *end = '\0';
    EXPECT(count < 16);
    for (size_t at = 0; at < count; at++) {
        end +=
            sprintf(end, "%s%s%" PRIx64, at > 0 ? " " : "", signs[list[at].kind], list[at].entity);
        end += list[at].component != 0 ? sprintf(end, ".%u", list[at].component) : 0;
    }
    return text;
}

#define EXPECT_CHANGES(words) EXPECT_MSG(strcmp(changes(), words) == 0, "they are %s", changes())

START_TEST(the_writer_of_these_tests_agrees_with_the_page)
{
    EXPECT_EQ(wire_crc("123456789", 9), 0xe3069283);
    message.bits = 0;
    wire_put(&message, "n:300 s:-2 id:0x200000001 g:5 10 pad 'a u16:0x1234");
    const uint8_t wanted[] = {0xac, 2, 3, 1, 2, 0x2c, 1, 'a', 0x34, 0x12};
    EXPECT_EQ(wire_size(&message), sizeof wanted);
    EXPECT(memcmp(message.bytes, wanted, sizeof wanted) == 0);
}
END_TEST

START_TEST(every_kind_of_value_arrives_in_the_servers_layout)
{
    start_sample(0);
    apply_samples(1);
    EXPECT_CHANGES("enter:5 +5.2 +5.6 enter:100000006 +100000006.3 +100000006.5 "
                   "enter:7 +7.1 +7.4 +7.7");
    static const wire_all all = {true,
                                 -3,
                                 -300,
                                 70000,
                                 -5000000000,
                                 200,
                                 60000,
                                 4000000000,
                                 0x123456789,
                                 1.5f,
                                 {"h\xc3\xa9", {'s', 'i', 'x', 's', 'i', 'x'}},
                                 -2.25,
                                 0x200000009};
    EXPECT(memcmp(orr_decoder_get(trial.decoder, 5, WIRE_ALL), (const void *)&all, sizeof all) ==
           0);
    const wire_body *body = orr_decoder_get(trial.decoder, 0x100000006, WIRE_BODY);
    EXPECT(body->at[0] == 1 / 128.0f && body->at[1] == -2 / 128.0f && body->at[2] == 200 / 128.0f);
    EXPECT(body->unsent == 0 && body->height == 0);

    size_t count;
    const wire_item *items = orr_decoder_get_list(trial.decoder, 0x100000006, WIRE_BAG, &count);
    EXPECT(count == 2 && items[0].kind == 1 && items[0].weight == 0.75f);
    EXPECT(items[1].kind == 2 && items[1].unsent == 0 && isnan(items[1].weight));
    EXPECT(strcmp(value_of(7, WIRE_NAME), "a\xf0\x9f\x8e\xaf") == 0);
    EXPECT(memcmp(value_of(7, WIRE_BLOB), "ab", 2) == 0);
    EXPECT(orr_decoder_has(trial.decoder, 7, ORR_DECODER_DISABLED));
    EXPECT(!orr_decoder_has(trial.decoder, 5, ORR_DECODER_DISABLED));

    EXPECT(orr_decoder_get(trial.decoder, 7, WIRE_NAME) == NULL);
    EXPECT(orr_decoder_get(trial.decoder, 6, WIRE_BODY) == NULL);
    EXPECT(orr_decoder_get(trial.decoder, 5, 0) == NULL);
    EXPECT(orr_decoder_get_list(trial.decoder, 5, 99, &count) == NULL && count == 0);
    finish();
}
END_TEST

START_TEST(integers_arrive_at_both_ends_of_their_ranges)
{
    start_sample(0);
    EXPECT_DONE(APPLY("u16:2 g:1 10 id:1" OF_ALL "10 0 1 u8:128 1 s:-32768 1 s:-2147483648"
                      " 1 s:0x8000000000000000 00000000 0"
                      " g:1 10 id:-1" OF_ALL "10 0 1 u8:127 1 s:32767 1 s:2147483647"
                      " 1 s:0x7fffffffffffffff 1 u8:255 1 n:65535 1 n:0xffffffff 1 n:-1 0000 0"));
    const wire_all *low = value_of(1, WIRE_ALL), *high = value_of(UINT64_MAX, WIRE_ALL);
    EXPECT(low->i8 == INT8_MIN && low->i16 == INT16_MIN && low->i32 == INT32_MIN);
    EXPECT(high->i8 == INT8_MAX && high->i16 == INT16_MAX && high->i32 == INT32_MAX);
    EXPECT(low->i64 == INT64_MIN && high->i64 == INT64_MAX && high->u64 == UINT64_MAX);
    EXPECT(high->u8 == UINT8_MAX && high->u16 == UINT16_MAX && high->u32 == UINT32_MAX);
    finish();
}
END_TEST

START_TEST(a_patch_keeps_other_fields_and_a_whole_value_does_not)
{
    start_sample(0);
    apply_samples(1);
    EXPECT_DONE(APPLY("u16:1 g:1 0" OF_ALL "0 0000000000 1 'h 'six 00" OF_HEALTH "0 1 s:6 0 0"));
    EXPECT_CHANGES("~5.2 ~5.6");
    const orr_decoder_change *change = &orr_decoder_changes(trial.decoder, NULL)[1];
    EXPECT(memcmp(change->before, &(wire_health){5, 9}, sizeof(wire_health)) == 0);
    EXPECT(memcmp(change->after, &(wire_health){6, 9}, sizeof(wire_health)) == 0);
    EXPECT(memcmp(((const wire_all *)value_of(5, WIRE_ALL))->words, "h\0\0\0\0\0six\0\0", 12) == 0);

    EXPECT_DONE(APPLY("u16:1 g:1 0" OF_HEALTH "10 1 s:6 0 0"));
    EXPECT(memcmp(value_of(5, WIRE_HEALTH), &(wire_health){6, 0}, sizeof(wire_health)) == 0);
    finish();
}
END_TEST

START_TEST(what_leaves_the_copy_the_same_is_no_change)
{
    start_sample(0);
    apply_samples(1);
    EXPECT_DONE(APPLY("%s", wire_sample_packet(0)));
    EXPECT_CHANGES("");
    EXPECT_DONE(APPLY("u16:2 g:1 0" OF_BAG "11" OF_BODY "0 1 1 u5:2 u6:7 0" OF_HEALTH
                      "0 1 s:5 0 0 g:3 11"));
    EXPECT_CHANGES("");
    EXPECT(entity_count() == 3 && !orr_decoder_has(trial.decoder, 5, WIRE_BODY));
    finish();
}
END_TEST

/* Entity 1 is in place 4 with Health and a Name, and entity 2 in place 6 with nothing. */
static const struct {
    const char *records, *changes;
    uint32_t place; /* Entity 1's afterwards. */
} reentries[] = {
#define AGAIN " 10 id:1" OF_DISABLED "10" OF_HEALTH "10 1 s:5 0 0 "
    {"u16:1 g:5" AGAIN, "+1.1 -1.7", 4},
    {"u16:1 g:1" AGAIN, "+1.1 -1.7", 0},
    {"u16:1 g:9" AGAIN, "+1.1 -1.7", 8},
    {"u16:2 g:1" AGAIN "g:4 11", "+1.1 -1.7", 0},
    {"u16:2 g:5 11 g:1" AGAIN, "+1.1 -1.7", 5},
    {"u16:1 g:7" AGAIN, "leave:2 +1.1 -1.7", 6},
    {"u16:2 g:5 10 id:2 0 g:2" AGAIN, "+1.1 -1.7", 6},
    {"u16:2 g:5 10 id:3 0 g:1048571" AGAIN, "+1.1 -1.7 enter:3", 1048575},
};

START_TEST(an_entity_that_enters_again_gives_only_its_differences)
{
    start_sample(0);
    EXPECT_DONE(APPLY("u16:2 g:5 10 id:1" OF_HEALTH "10 1 s:5 0" OF_NAME "10 'a 0 g:2 10 id:2 0"));
    EXPECT_DONE(APPLY("%s", reentries[_i].records));
    EXPECT_CHANGES(reentries[_i].changes);
    EXPECT_DONE(APPLY("u16:1 g:%u 11", reentries[_i].place + 1));
    EXPECT_CHANGES("-1.1 -1.6 leave:1");
    finish();
}
END_TEST

START_TEST(those_that_left_come_first_with_their_last_values)
{
    start_sample(0);
    apply_samples(1);
    EXPECT_DONE(APPLY("u16:2 g:1 0" OF_HEALTH "11 0 g:10 10 id:0x100000007 0"));
    EXPECT_CHANGES("-7.1 -7.4 -7.7 leave:7 -5.6 enter:100000007");
    const orr_decoder_change *name = &orr_decoder_changes(trial.decoder, NULL)[2];
    EXPECT(name->before_count == 5 && strcmp(name->before, "a\xf0\x9f\x8e\xaf") == 0);
    EXPECT(!orr_decoder_contains(trial.decoder, 7) &&
           !orr_decoder_has(trial.decoder, 7, WIRE_NAME));
    finish();
}
END_TEST

/* The height has a step of 2. */
static const struct {
    const char *old, *near;
    double wanted;
} nears[] = {
    {"200", "u5:3 u3:103", 206},
    {"200", "u5:3 u3:104", 192},
    {"-200", "u5:3 u3:-104", -208},
    {"-200", "u5:3 u3:-97", -194},
    {"0", "u5:1 u1:1", -2},
    {"-3.9", "u5:1 u1:1", -2},
    {"3.9", "u5:1 u1:1", 2},
    {"2147483646", "u5:2 u2:0", 2147483648.0},
    {"2147483648", "u5:2 u2:1", 2},
    {"-2147483648", "u5:2 u2:1", 2},
    {"nan", "u5:4 u4:-3", -6},
    {"-inf", "u5:4 u4:3", 6},
    {"2", "u5:30 u30:0x20000000", 1073741824},
};

START_TEST(a_near_value_is_the_nearest_with_those_low_bits)
{
    start_sample(0);
    for (size_t at = 0; at < COUNT_OF(nears); at++) {
        EXPECT_DONE(APPLY("u16:1 g:1 10 id:1" OF_BODY "10 0 1 0 u5:31 d:%s 0", nears[at].old));
        EXPECT_DONE(APPLY("u16:1 g:1 0" OF_BODY "0 0 1 1 %s 0", nears[at].near));
        const double got = ((const wire_body *)value_of(1, WIRE_BODY))->height;
        EXPECT_MSG(got == nears[at].wanted, "%s and %s gave %f", nears[at].old, nears[at].near,
                   got);
    }
    finish();
}
END_TEST

static void expect_acknowledgement(uint32_t session, uint64_t tick, uint64_t earlier)
{
    uint8_t bytes[ORR_DECODER_MAX_ACKNOWLEDGEMENT];
    message.bits = 0;
    wire_put(&message, "u8:%d u8:1 u32:%u u32:%u n:%" PRIu64 " u64:%" PRIu64, 'A',
             trial.schema_hash, session, tick, earlier);
    wire_seal(&message);
    EXPECT_EQ(orr_decoder_acknowledge(trial.decoder, bytes), wire_size(&message));
    EXPECT(memcmp(bytes, message.bytes, wire_size(&message)) == 0);
}

static orr_decoder_status apply_empty(uint32_t schema_hash, uint32_t session, uint64_t tick)
{
    message.bits = 0;
    wire_put(&message, "u8:%d u8:1 u32:%u u32:%u n:%" PRIu64 " u16:0", 'P', schema_hash, session,
             tick);
    return seal_and_apply();
}

START_TEST(an_acknowledgement_lists_just_the_packets_that_were_applied)
{
    const uint64_t top = (uint64_t)1 << 63;
    const uint64_t steps[][2] = {{3, 0},         {4, 1},         {7, 12},    {71, top},
                                 {136, 0},       {65535, 0},     {65537, 2}, {UINT32_MAX, 0},
                                 {1ul << 32, 1}, {UINT64_MAX, 0}};
    start_sample(0);
    EXPECT_EQ(orr_decoder_acknowledge(trial.decoder, message.bytes), 0);
    for (size_t at = 0; at < COUNT_OF(steps); at++) {
        const uint64_t tick = steps[at][0];
        EXPECT_DONE(apply_empty(trial.schema_hash, 9, tick));
        EXPECT_GIVES(apply_empty(trial.schema_hash, 9, tick), ORR_DECODER_IGNORED, "already");
        EXPECT_GIVES(apply_empty(trial.schema_hash, 9, tick - 1), ORR_DECODER_IGNORED, "already");
        EXPECT(orr_decoder_tick(trial.decoder) == tick);
        expect_acknowledgement(9, tick, steps[at][1]);
    }
    finish();
}
END_TEST

START_TEST(a_packet_of_another_schema_is_answered_so_that_the_server_learns_of_it)
{
    start_sample(0);
    EXPECT_GIVES(apply_empty(trial.schema_hash + 1, 8, 5), ORR_DECODER_SCHEMA, "schema hash");
    expect_acknowledgement(8, 0, 0);
    EXPECT_DONE(apply_empty(trial.schema_hash, 9, 5));
    EXPECT_DONE(apply_empty(trial.schema_hash, 9, 6));
    EXPECT_GIVES(apply_empty(trial.schema_hash + 1, 9, 7), ORR_DECODER_SCHEMA, "new decoder");
    expect_acknowledgement(9, 0, 0);
    EXPECT_GIVES(apply_empty(trial.schema_hash, 9, 6), ORR_DECODER_IGNORED, "");
    expect_acknowledgement(9, 6, 1);
    finish();
}
END_TEST

START_TEST(the_session_is_the_callers_or_that_of_the_first_packet_applied)
{
    start_sample(0);
    EXPECT_GIVES(APPLY("u16:1"), ORR_DECODER_CORRUPT, "");
    EXPECT_DONE(apply_empty(trial.schema_hash, 9, 1));
    EXPECT_GIVES(apply_empty(trial.schema_hash, 8, 2), ORR_DECODER_FOREIGN, "of session 8");

    wire_sample_description(&message);
    wire_seal(&message);
    EXPECT_DONE(start_with((decoder_trial){.session = 8}));
    EXPECT_GIVES(apply_empty(trial.schema_hash, 9, 1), ORR_DECODER_FOREIGN, "of session 9");
    EXPECT_DONE(apply_empty(trial.schema_hash, 8, 1));
    finish();
}
END_TEST

static const uint32_t text_sizes[] = {0, 254, 255, 256, 65535, 65536, 70000};

START_TEST(a_large_value_arrives_with_its_last_piece_in_any_order)
{
    static wire_writer whole;
    const uint32_t length = text_sizes[_i];
    whole.bits = 0;
    wire_put(&whole, "g:1 0" OF_HEALTH "10 1 s:7 0" OF_NAME "10 n:%u", length);
    for (uint32_t at = 0; at < length; at++) {
        wire_bits(&whole, 'a' + at % 26, 8);
    }
    wire_put(&whole, "0");
    const size_t size = wire_size(&whole), third = size / 3;

    start_sample(0);
    EXPECT_DONE(APPLY("u16:1 g:1 10 id:1 0"));
    EXPECT_DONE(apply_piece(3, 1, whole.bytes, size, 2 * third, size - 2 * third));
    EXPECT_DONE(apply_piece(3, 1, whole.bytes, size, 0, third));
    EXPECT_DONE(apply_piece(3, 1, whole.bytes, size, third - 1, third));
    EXPECT_DONE(apply_piece(4, 1, whole.bytes, size, 2 * third - 1, 1));
    EXPECT_CHANGES("");
    EXPECT_DONE(apply_piece(3, 1, whole.bytes, size, 2 * third - 1, 1));
    EXPECT_CHANGES("+1.6 +1.7");
    const char *text = value_of(1, WIRE_NAME);
    EXPECT(strlen(text) == length &&
           (length == 0 || text[length - 1] == (char)('a' + (length - 1) % 26)));
    EXPECT_EQ(((const wire_health *)value_of(1, WIRE_HEALTH))->points, 7);
    finish();
}
END_TEST

START_TEST(a_lane_heeds_only_its_newest_transfer_and_that_once)
{
    static wire_writer whole;
    whole.bits = 0;
    wire_put(&whole, "g:1 0" OF_NAME "10 'abc 0");
    start_sample(0);
    EXPECT_DONE(APPLY("u16:1 g:1 10 id:1 0"));
    EXPECT_DONE(apply_piece(0, 1, whole.bytes, 6, 0, 3));
    EXPECT_DONE(apply_piece(0, 5, whole.bytes, 6, 3, 3));
    EXPECT_DONE(apply_piece(0, 1, whole.bytes, 6, 0, 6));
    EXPECT(!orr_decoder_has(trial.decoder, 1, WIRE_NAME));
    EXPECT_DONE(apply_piece(0, 5, whole.bytes, 6, 0, 3));
    EXPECT_CHANGES("+1.7");
    EXPECT_DONE(APPLY("u16:1 g:1 0" OF_NAME "11 0"));
    EXPECT_DONE(apply_piece(0, 5, whole.bytes, 6, 0, 6));
    EXPECT_CHANGES("");
    finish();
}
END_TEST

START_TEST(a_transfer_follows_its_packets_records_and_the_two_make_one_change)
{
    start_sample(0);
    apply_samples(3);
    EXPECT_CHANGES("+5.7");
    EXPECT(strcmp(value_of(5, WIRE_NAME), "abc") == 0);
    EXPECT_DONE(APPLY("u16:1 g:1 0" OF_NAME "11 0 pad u8:0 n:1 n:6 n:0 g:1 0" OF_NAME "10 'abc 0"));
    EXPECT_CHANGES("");
    finish();
}
END_TEST

START_TEST(an_index_has_as_many_bits_as_the_highest_needs)
{
    const uint32_t counts[] = {1, 2, 3, 4, 5, 512, 513, 1024}, bits[] = {0, 1, 2, 2, 3, 9, 10, 10};
    for (size_t at = 0; at < COUNT_OF(counts); at++) {
        message.bits = 0;
        wire_put(&message, "u8:%d u8:1 n:%u '(disabled) u32:0", 'S', counts[at]);
        for (uint32_t index = 1; index < counts[at]; index++) {
            wire_put(&message, "'Tag%04u u32:0", index);
        }
        wire_seal(&message);
        EXPECT_DONE(start_with((decoder_trial){0}));
        EXPECT_DONE(APPLY("u16:1 g:1 10 id:1 1 u%u:%u 10 0", bits[at], counts[at] - 1));
        EXPECT(orr_decoder_has(trial.decoder, 1, counts[at]));
    }
    finish();
}
END_TEST

START_TEST(components_are_found_by_name_and_checked_against_the_clients_structs)
{
    start_sample(0);
    const orr_decoder *decoder = trial.decoder;
    orr_decoder_error *error = &trial.error;
    orr_decoder_component found;
    EXPECT_DONE(orr_decoder_find_component(decoder, "Body", sizeof(wire_body), &found, error));
    EXPECT_EQ(found, WIRE_BODY);
    EXPECT_DONE(orr_decoder_find_component(decoder, "(disabled)", 0, &found, error));
    EXPECT_EQ(found, ORR_DECODER_DISABLED);
    EXPECT_DONE(orr_decoder_find_list(decoder, "Name", 1, &found, error));
    EXPECT_GIVES(orr_decoder_find_component(decoder, "Body", 20, &found, error), ORR_DECODER_SCHEMA,
                 "Body has 24 bytes on the server, but 20 here");
    EXPECT_GIVES(orr_decoder_find_component(decoder, "Bag", 8, &found, error), ORR_DECODER_SCHEMA,
                 "Bag is a list");
    EXPECT_GIVES(orr_decoder_find_list(decoder, "Health", 8, &found, error), ORR_DECODER_SCHEMA,
                 "Health is not a list");
    EXPECT_GIVES(orr_decoder_find_component(decoder, "\x1b[2J\xff", 8, &found, error),
                 ORR_DECODER_NOT_FOUND, "named ?[2J?");
    EXPECT_EQ(found, WIRE_NAME);
    finish();
}
END_TEST

START_TEST(components_and_fields_describe_themselves)
{
    start_sample(0);
    const orr_decoder *decoder = trial.decoder;
    orr_decoder_error *error = &trial.error;
    orr_decoder_component_info bag = ORR_DECODER_INIT(orr_decoder_component_info);
    EXPECT_DONE(orr_decoder_describe_component(decoder, WIRE_BAG, &bag, error));
    EXPECT(strcmp(bag.name, "Bag") == 0 && bag.size == 8 && bag.list == ORR_DECODER_LIST_RECORDS);
    EXPECT(bag.list_max == 1000 && bag.field_count == 2);
    EXPECT_GIVES(orr_decoder_describe_component(decoder, 8, &bag, error), ORR_DECODER_NOT_FOUND,
                 "8");
    EXPECT_GIVES(orr_decoder_describe_component(decoder, 0, &bag, error), ORR_DECODER_NOT_FOUND,
                 "0");

    orr_decoder_field_info field = ORR_DECODER_INIT(orr_decoder_field_info);
    EXPECT_DONE(orr_decoder_find_field(decoder, WIRE_BODY, "at", 12, &field, error));
    EXPECT(field.type == ORR_VEC3F && field.scalar == ORR_DECODER_F32 && field.scalars == 3);
    EXPECT(field.offset == 0 && field.size == 12 && field.step == 1 / 128.0);
    EXPECT_DONE(orr_decoder_describe_field(decoder, WIRE_HEALTH, 1, &field, error));
    EXPECT(strcmp(field.name, "most") == 0 && field.offset == 4 && field.step == 0);
    EXPECT_GIVES(orr_decoder_describe_field(decoder, WIRE_HEALTH, 2, &field, error),
                 ORR_DECODER_NOT_FOUND, "only 2 fields of Health");
    EXPECT_GIVES(orr_decoder_find_field(decoder, WIRE_BODY, "at", 24, &field, error),
                 ORR_DECODER_SCHEMA, "Body.at has 12 bytes");
    EXPECT_GIVES(orr_decoder_find_field(decoder, WIRE_BODY, "unsent", 4, &field, error),
                 ORR_DECODER_NOT_FOUND, "Body.unsent");
    finish();
}
END_TEST

START_TEST(structs_of_earlier_and_later_releases_work)
{
    wire_sample_description(&message);
    const uint32_t schema_hash = wire_seal(&message);
    const size_t size = wire_size(&message);
    struct {
        orr_decoder_options known;
        uint64_t later;
    } options = {{.struct_size = sizeof options, .session = 4}, 1};
    orr_decoder *decoder;
    EXPECT_GIVES(orr_decoder_create(message.bytes, size, &options.known, &decoder, &trial.error),
                 ORR_DECODER_UNSUPPORTED, "later release");
    options.later = 0;
    EXPECT_DONE(orr_decoder_create(message.bytes, size, &options.known, &decoder, NULL));
    orr_decoder_destroy(decoder);
    options.known.struct_size = offsetof(orr_decoder_options, max_bytes);
    options.known.max_bytes = 1;
    EXPECT_DONE(orr_decoder_create(message.bytes, size, &options.known, &decoder, NULL));

    struct {
        orr_decoder_stats known;
        uint64_t later;
    } stats = {{.struct_size = offsetof(orr_decoder_stats, bytes), .bytes = 1}, 1};
    EXPECT_DONE(orr_decoder_get_stats(decoder, &stats.known, NULL));
    EXPECT(stats.known.schema_hash == schema_hash && stats.known.session == 4);
    EXPECT(stats.known.components == 7 && stats.known.bytes == 1);
    stats.known.struct_size = sizeof stats;
    EXPECT_DONE(orr_decoder_get_stats(decoder, &stats.known, NULL));
    EXPECT(stats.known.struct_size == sizeof stats && stats.known.bytes > 1 && stats.later == 0);
    orr_decoder_destroy(decoder);
}
END_TEST

#define EXPECT_INVALID(call, words) EXPECT_GIVES(call, ORR_DECODER_INVALID, words)

START_TEST(bad_arguments_are_refused)
{
    start_sample(0);
    orr_decoder *decoder = trial.decoder, *made = decoder;
    orr_decoder_error *error = &trial.error;
    orr_decoder_component found;
    orr_decoder_field_info field = {0};
    EXPECT_INVALID(orr_decoder_create(NULL, 9, NULL, &made, error), "NULL");
    EXPECT(made == NULL);
    EXPECT_INVALID(orr_decoder_create("S", 1, NULL, NULL, error), "NULL");
    EXPECT_INVALID(orr_decoder_create("S", 1, &(orr_decoder_options){0}, &made, error),
                   "struct_size");
    const orr_decoder_options half = ORR_DECODER_INIT(orr_decoder_options, .release = test_release);
    EXPECT_INVALID(orr_decoder_create("S", 1, &half, &made, error), "both");
    EXPECT_INVALID(orr_decoder_apply(NULL, "P", 1, error), "decoder");
    EXPECT_INVALID(orr_decoder_apply(decoder, NULL, 1, error), "packet");
    EXPECT_INVALID(orr_decoder_find_component(decoder, NULL, 0, &found, error), "NULL");
    EXPECT_INVALID(orr_decoder_find_list(decoder, "Name", 1, NULL, error), "NULL");
    EXPECT_INVALID(orr_decoder_find_field(decoder, WIRE_BODY, NULL, 1, &field, error), "name");
    EXPECT_INVALID(orr_decoder_describe_field(decoder, WIRE_BODY, 0, &field, error), "struct_size");
    EXPECT_INVALID(orr_decoder_describe_component(NULL, 1, NULL, error), "decoder");
    EXPECT_INVALID(orr_decoder_get_stats(decoder, NULL, error), "NULL");

    size_t count = 1;
    EXPECT(orr_decoder_entities(NULL, &count) == NULL && count == 0);
    EXPECT(orr_decoder_changes(NULL, &count) == NULL && orr_decoder_get(NULL, 1, 1) == NULL);
    EXPECT(!orr_decoder_contains(NULL, 1) && orr_decoder_acknowledge(NULL, message.bytes) == 0);
    EXPECT(strcmp(orr_decoder_status_name((orr_decoder_status)11), "an unknown status") == 0);
    finish();
}
END_TEST

void test_register(void)
{
    test_add(the_writer_of_these_tests_agrees_with_the_page);
    test_add(every_kind_of_value_arrives_in_the_servers_layout);
    test_add(integers_arrive_at_both_ends_of_their_ranges);
    test_add(a_patch_keeps_other_fields_and_a_whole_value_does_not);
    test_add(what_leaves_the_copy_the_same_is_no_change);
    test_add_loop(an_entity_that_enters_again_gives_only_its_differences, COUNT_OF(reentries));
    test_add(those_that_left_come_first_with_their_last_values);
    test_add(a_near_value_is_the_nearest_with_those_low_bits);
    test_add(an_acknowledgement_lists_just_the_packets_that_were_applied);
    test_add(a_packet_of_another_schema_is_answered_so_that_the_server_learns_of_it);
    test_add(the_session_is_the_callers_or_that_of_the_first_packet_applied);
    test_add_loop(a_large_value_arrives_with_its_last_piece_in_any_order, COUNT_OF(text_sizes));
    test_add(a_lane_heeds_only_its_newest_transfer_and_that_once);
    test_add(a_transfer_follows_its_packets_records_and_the_two_make_one_change);
    test_add(an_index_has_as_many_bits_as_the_highest_needs);
    test_add(components_are_found_by_name_and_checked_against_the_clients_structs);
    test_add(components_and_fields_describe_themselves);
    test_add(structs_of_earlier_and_later_releases_work);
    test_add(bad_arguments_are_refused);
}
