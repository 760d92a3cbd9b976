/* Bad bytes and too little memory. After each call, decoder_trial.h checks that a refusal has left
 * nothing behind. */
#include "schema/value.h"
#include "tests/net/decoder_fixture.h"

typedef struct refusal {
    const char *words, *problem;
} refusal;

#define FIRST " '(disabled) u32:0 "
#define ONE_FIELD "n:2" FIRST "'A u8:0 n:8 n:0 n:1 'x u8:0 "

static const refusal bad_descriptions[] = {
    {"n:0", "no components"},
    {"n:1025", "too many"},
    {"n:2" FIRST, "ends too soon"},
    {"n:1" FIRST "u8:0", "bytes follow"},
    {"n:1 'A u32:0", "(disabled)"},
    {"n:1 '(disabled) u8:0 n:1 n:0 n:0", "(disabled)"},
    {"n:3" FIRST "'B u32:0 'A u32:0", "order of their names"},
    {"n:3" FIRST "'A u32:0 'A u32:0", "order of their names"},
    {"n:2" FIRST "n:0", "name is empty"},
    {"n:2" FIRST "n:64", "too long"},
    {"n:2" FIRST "'A\x1b", "printable"},
    {"n:2" FIRST "'A u8:4 n:1 n:1 n:0", "unknown kind, in A"},
    {"n:2" FIRST "'A u8:0 n:16385 n:0 n:0", "size is out of range"},
    {"n:2" FIRST "'A u8:1 n:0 n:1 n:0", "size is out of range"},
    {"n:2" FIRST "'A u8:3 n:2 n:1 n:0", "size is out of range"},
    {"n:2" FIRST "'A u8:0 n:4 n:1 n:0", "maximum"},
    {"n:2" FIRST "'A u8:1 n:4 n:4194305 n:0", "maximum"},
    {"n:2" FIRST "'A u8:0 n:400 n:0 n:257", "too many fields"},
    {"n:2" FIRST "'A u8:2 n:1 n:9 n:1", "too many fields"},
    {"n:2" FIRST "'A u8:0 n:0 n:0 n:1 'x u8:0 u8:6 n:0 n:1 n:1 u8:0", "outside its struct"},
    {ONE_FIELD "u8:0 n:0 n:1 n:1 u8:0", "unknown type"},
    {ONE_FIELD "u8:14 n:0 n:1 n:1 u8:0", "unknown type"},
    {ONE_FIELD "u8:4 n:0 n:1 n:2 u8:0", "wrong size"},
    {ONE_FIELD "u8:4 n:5 n:1 n:4 u8:0", "outside its struct, in A"},
    {ONE_FIELD "u8:4 n:0 n:0 n:4 u8:0", "is empty"},
    {ONE_FIELD "u8:4 n:0 n:0x40000001 n:4 u8:0", "outside its struct"},
    {ONE_FIELD "u8:12 n:0 n:1 n:0 u8:0", "is empty"},
    {ONE_FIELD "u8:4 n:0 n:1 n:4 u8:1 s:0", "stepped"},
    {ONE_FIELD "u8:10 n:0 n:1 n:4 u8:2 s:0", "stepped"},
    {ONE_FIELD "u8:10 n:0 n:1 n:4 u8:1 s:61", "a step is"},
    {ONE_FIELD "u8:10 n:0 n:1 n:4 u8:1 s:-61", "a step is"},
    {"n:2" FIRST "'A u8:0 n:8 n:0 n:2 'x u8:0 u8:4 n:0 n:1 n:4 u8:0 'y u8:0 u8:6 n:3 n:1 n:1 u8:0",
     "overlaps"},
};

START_TEST(a_description_that_breaks_a_rule_is_refused_with_the_cause)
{
    for (size_t at = 0; at < COUNT_OF(bad_descriptions); at++) {
        message.bits = 0;
        wire_put(&message, "u8:%d u8:1 %s", 'S', bad_descriptions[at].words);
        wire_seal(&message);
        EXPECT_GIVES(start_with((decoder_trial){0}), ORR_DECODER_CORRUPT,
                     bad_descriptions[at].problem);
    }
    finish();
}
END_TEST

/* Each follows two sample packets. It starts with sound records, which must be undone: entity 7
 * takes the place of entity 5, and entity 9 enters. A gap of 1 then leads to the empty place 3. */
#define SOUND " g:1 10 id:7" OF_NAME "10 'b 0 g:2 10 id:9" OF_HEALTH "10 00 0 "
#define RECORD "u16:3" SOUND
#define ENTER RECORD "g:1 10 id:10"
#define UPDATE "u16:2 g:1 11 g:1 0"
#define PIECE "u16:2" SOUND "pad "

static const refusal bad_packets[] = {
    {"", "ends too soon"},
    {RECORD, "ends too soon"},
    {"u16:1 g:1 11 1", "padding"},
    {RECORD "g:1 0 0", "place that is empty"},
    {RECORD "g:8 0 0", "place that is empty"},
    {RECORD "g:1048574 11", "too high"},
    {RECORD "u64:0 1", "too high"},
    {RECORD "g:1 10 id:0 0", "entity 0"},
    {RECORD "g:1 10 n:0x100000000 n:0 0", "32 bits"},
    {RECORD "g:1 10 id:9 0", "two records"},
    {"u16:2 g:1 0 0 g:5 10 id:5 0", "two records"},
    {ENTER " 1 u3:7 10 0", "unknown component"},
    {ENTER OF_NAME "10 n:0" OF_BLOB "10 n:0 0", "out of order"},
    {ENTER OF_NAME "10 n:0" OF_NAME "10 n:0 0", "out of order"},
    {ENTER OF_HEALTH "0 00 0", "an enter has a patch or a removal, in Health"},
    {ENTER OF_HEALTH "11 0", "an enter has"},
    {UPDATE OF_BAG "0 00 0", "a list is patched"},
    {UPDATE OF_BODY "10 0 1 1 u5:3 u3:0 0", "outside a patch"},
    {UPDATE OF_BAG "10 n:1 n:1 1 u5:3 u3:0 0", "outside a patch, in Bag"},
    {UPDATE OF_BODY "0 0 1 1 u5:0 0", "bad width"},
    {UPDATE OF_BODY "0 0 1 1 u5:31 d:1 0", "bad width"},
    {UPDATE OF_BODY "0 1 0 u5:30 u30:0", "ends too soon"},
    {UPDATE OF_ALL "0 00 1 s:32768", "too large for its field"},
    {UPDATE OF_ALL "10 00 1 s:-32769", "too large for its field"},
    {UPDATE OF_ALL "10 0000000 1 n:0x100000000", "too large for its field"},
    {UPDATE OF_ALL "10 00000000 1 u64:-1 u8:0xff u8:2", "64 bits"},
    {UPDATE OF_ALL "10 00000000 1 u64:-1 u8:0xff u8:0x81 u8:0", "64 bits"},
    {UPDATE OF_ALL "10 0000000000 1 'seven77", "too long for its field"},
    {UPDATE OF_ALL "0 0000000000 1 'a\xc3 '\xa9 00 0", "UTF-8"},
    {UPDATE OF_BAG "10 n:1001", "too many items"},
    {UPDATE OF_BLOB "10 n:0x1000000 u64:0", "ends too soon"},
    {UPDATE OF_NAME "10 n:1 u8:0 0", "has a NUL"},
    {PIECE "u8:8 n:1 n:9 n:0 u8:0", "bad lane"},
    {PIECE "u8:0 n:0 n:9 n:0 u8:0", "serial"},
    {PIECE "u8:0 n:1 n:0 n:0 u8:0", "transfer is empty"},
    {PIECE "u8:0 n:1 n:0x8000001 n:0 u8:0", "too large"},
    {PIECE "u8:0 n:1 n:9 n:0", "piece is empty"},
    {PIECE "u8:0 n:1 n:9 n:8 u16:0", "outside its transfer"},
    {PIECE "u8:0 n:1 n:9 n:-1 u16:0", "outside its transfer"},
    {PIECE "u8:2 n:1 n:7 n:0 u8:0", "transfer's size"},
    {PIECE "u8:2 n:1 n:6 n:2 u16:0", "transfer's bytes"},
    {PIECE "u8:2 n:1 n:6 n:0 g:1 0" OF_NAME "10 n:3 u8:0xff", "UTF-8"},
    {PIECE "u8:2 n:2 n:1 n:0 g:1 11", "not an update"},
    {PIECE "u8:2 n:2 n:1 n:0 g:4 0 0", "place that is empty"},
    {PIECE "u8:2 n:2 n:2 n:0 g:1 0" OF_HEALTH "0 00 0", "a transfer has a patch"},
    {PIECE "u8:2 n:2 n:2 n:0 g:1 0 0 pad u8:0", "bytes follow"},
    {PIECE "u8:2 n:2 n:1 n:0 g:1 0 0 1", "padding"},
    {PIECE "u8:2 n:2 n:1 n:0 g:1 0" OF_NAME "10", "ends too soon"},
};

START_TEST(a_packet_that_breaks_a_rule_is_refused_whole_with_the_cause)
{
    for (size_t at = 0; at < COUNT_OF(bad_packets); at++) {
        start_sample(1 << 20);
        apply_samples(2);
        EXPECT_GIVES(APPLY("%s", bad_packets[at].words), ORR_DECODER_CORRUPT,
                     bad_packets[at].problem);
        EXPECT_DONE(APPLY("%s", wire_sample_packet(2)));
        EXPECT(strcmp(value_of(5, WIRE_NAME), "abc") == 0);
    }
    finish();
}
END_TEST

START_TEST(text_is_refused_just_when_the_library_would_refuse_it)
{
    const uint8_t edges[] = {0x01, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0,
                             0xc1, 0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5};
    const uint8_t tails[][2] = {{'a', 'a'}, {0x80, 'a'}, {0xbf, 0xbf}, {0xc2, 0x80}, {0x80, 0xc2}};
    const size_t edge_count = COUNT_OF(edges);
    start_sample(0);
    for (size_t at = 0; at < edge_count * edge_count * COUNT_OF(tails); at++) {
        const uint8_t *tail = tails[at / edge_count / edge_count];
        const uint8_t text[] = {edges[at % edge_count], edges[at / edge_count % edge_count],
                                tail[0], tail[1], 0};
        EXPECT_EQ(APPLY("u16:1 g:1 10 id:1" OF_NAME "10 '%s 0", (const char *)text),
                  orr_is_utf8(text, 4) ? ORR_DECODER_OK : ORR_DECODER_CORRUPT);
    }
    finish();
}
END_TEST

static orr_decoder_status status_of_flip(size_t bit)
{
    return bit < 8               ? ORR_DECODER_FOREIGN
           : bit > 8 && bit < 16 ? ORR_DECODER_NEWER_FORMAT
                                 : ORR_DECODER_CORRUPT;
}

START_TEST(every_cut_and_every_flipped_bit_of_a_description_is_refused)
{
    wire_sample_description(&message);
    wire_seal(&message);
    const size_t bits = message.bits;
    for (size_t bit = 0; bit < bits; bit++) {
        message.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        EXPECT_EQ(start_with((decoder_trial){0}), status_of_flip(bit));
        message.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    for (message.bits = 0; message.bits < bits; message.bits += 8) {
        EXPECT_EQ(start_with((decoder_trial){0}), ORR_DECODER_CORRUPT);
    }
    EXPECT_DONE(start_with((decoder_trial){0}));
    finish();
}
END_TEST

START_TEST(every_cut_and_every_flipped_bit_of_a_packet_is_refused)
{
    start_sample(0);
    for (size_t at = 0; wire_sample_packet(at) != NULL; at++) {
        start_next_packet();
        wire_put(&message, "%s", wire_sample_packet(at));
        wire_seal(&message);
        const size_t size = wire_size(&message);
        for (size_t bit = 0; bit < 8 * size; bit++) {
            EXPECT_GIVES(apply_bytes(message.bytes, bit / 8), ORR_DECODER_CORRUPT,
                         bit / 8 < 6 ? "ends too soon" : "cut or damaged");
            message.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
            EXPECT_EQ(apply_bytes(message.bytes, size), status_of_flip(bit));
            message.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        }
        EXPECT_DONE(apply_bytes(message.bytes, size));
    }
    finish();
}
END_TEST

START_TEST(a_bad_head_is_refused_with_the_cause)
{
    start_sample(0);
    EXPECT_GIVES(apply_bytes(message.bytes, wire_size(&message)), ORR_DECODER_FOREIGN,
                 "other message");
    EXPECT_GIVES(apply_bytes("P\2", 2), ORR_DECODER_NEWER_FORMAT, "later version");
    wire_start_packet(&message, trial.schema_hash, 0);
    EXPECT_GIVES(seal_and_apply(), ORR_DECODER_CORRUPT, "tick is 0");
    message.bits = 0;
    wire_put(&message, "u8:%d u8:1 u32:%u u32:0 n:1 u16:0", 'P', trial.schema_hash);
    EXPECT_GIVES(seal_and_apply(), ORR_DECODER_CORRUPT, "session");

    /* The head, the piece's and the check take 23 bytes. */
    static const uint8_t zeros[70000];
    EXPECT_GIVES(apply_piece(0, 1, zeros, sizeof zeros, 0, 65513), ORR_DECODER_CORRUPT, "65,535");
    EXPECT_DONE(apply_piece(0, 1, zeros, sizeof zeros, 0, 65512));
    EXPECT_EQ(wire_size(&message), 65535);
    finish();
}
END_TEST

START_TEST(failing_each_allocation_changes_nothing)
{
    wire_sample_description(&message);
    wire_seal(&message);
    size_t failures = 0;
    while (start_with((decoder_trial){.fail_in = failures + 1}) != ORR_DECODER_OK) {
        EXPECT_GIVES(trial.status, ORR_DECODER_NO_MEMORY, "no memory");
        failures++;
    }
    EXPECT(failures >= 6);
    for (size_t at = 0; wire_sample_packet(at) != NULL; at++) {
        for (failures = 0;; failures++) {
            trial.fail_in = failures + 1;
            if (APPLY("%s", wire_sample_packet(at)) == ORR_DECODER_OK) {
                break;
            }
            EXPECT_GIVES(trial.status, ORR_DECODER_NO_MEMORY, "no memory");
        }
        EXPECT(failures > 0 && trial.fail_in > 0);
    }
    finish();
}
END_TEST

static uint64_t peak_bytes(void)
{
    orr_decoder_stats stats = ORR_DECODER_INIT(orr_decoder_stats);
    EXPECT_DONE(orr_decoder_get_stats(trial.decoder, &stats, NULL));
    return stats.peak_bytes;
}

START_TEST(every_limit_on_memory_is_kept_and_the_peak_is_enough)
{
    start_sample(0);
    apply_samples(5);
    const uint64_t peak = peak_bytes();
    for (uint64_t limit = peak % 16 + 16; limit <= peak; limit += 16) {
        wire_sample_description(&message);
        wire_seal(&message);
        start_with((decoder_trial){.max_bytes = limit});
        for (size_t at = 0; at < 5 && trial.status == ORR_DECODER_OK; at++) {
            APPLY("%s", wire_sample_packet(at));
        }
        EXPECT_GIVES(trial.status, limit < peak ? ORR_DECODER_LIMIT : ORR_DECODER_OK,
                     limit < peak ? "max_bytes" : "");
    }
    finish();
}
END_TEST

START_TEST(a_few_bytes_cannot_ask_for_more_than_the_default_limit)
{
    message.bits = 0;
    wire_put(&message, "u8:%d u8:1 n:2" FIRST "'Unsent u8:1 n:16384 n:1024 n:0", 'S');
    wire_seal(&message);
    EXPECT_DONE(start_with((decoder_trial){0}));
    EXPECT_GIVES(APPLY("u16:0 u8:0 n:1 n:0x8000000 n:0 u8:0"), ORR_DECODER_LIMIT, "67108864");
    start_next_packet();
    wire_put(&message, "u16:1000");
    for (int id = 1; id <= 1000; id++) {
        wire_put(&message, "g:1 10 id:%d 1 1 10 n:1024 0", id);
    }
    EXPECT_GIVES(seal_and_apply(), ORR_DECODER_LIMIT, "max_bytes");
    finish();
}
END_TEST

START_TEST(the_default_limit_has_room_to_replace_the_largest_list)
{
    enum { LENGTH = ORR_MAX_LIST_BYTES, HEAD = 5, SIZE = HEAD + LENGTH + 1, STRIDE = 65000 };
    start_sample(0);
    EXPECT_DONE(APPLY("u16:1 g:1 10 id:1 0"));
    orr_decoder *decoder = trial.decoder;
    for (uint32_t serial = 1; serial <= 2; serial++) {
        for (size_t offset = 0; offset < SIZE; offset += STRIDE) {
            const size_t size = offset + STRIDE < SIZE ? STRIDE : SIZE - offset;
            start_next_packet();
            wire_put(&message, "u16:0 u8:0 n:%u n:%d n:%zu", serial, SIZE, offset);
            const size_t start = wire_size(&message);
            if (offset == 0) {
                wire_put(&message, "g:1 0" OF_BLOB "10 n:%d u8:%u", LENGTH, serial);
            }
            memset(message.bytes + wire_size(&message), 0, size);
            message.bits = 8 * (start + size);
            wire_seal(&message);
            EXPECT_DONE(
                orr_decoder_apply(decoder, message.bytes, wire_size(&message), &trial.error));
        }
        size_t count;
        const uint8_t *bytes = orr_decoder_get_list(decoder, 1, WIRE_BLOB, &count);
        EXPECT(count == LENGTH && bytes[0] == serial);
    }
    finish();
}
END_TEST

static void mutate(test_rng *rng, uint8_t *bytes, size_t size, size_t from)
{
    const size_t at = from + test_below(rng, size - from),
                 other = from + test_below(rng, size - from);
    switch (test_below(rng, 4)) {
    case 0:
        bytes[at] = (uint8_t)test_random(rng);
        break;
    case 1:
        memmove(bytes + at, bytes + other, test_below(rng, 9) % (size - (at > other ? at : other)));
        break;
    default:
        bytes[at] ^= (uint8_t)(1 << test_below(rng, 8));
    }
}

START_TEST(random_damage_under_right_checks_breaks_no_promise)
{
    static wire_writer sample;
    trial_sample_script(&sample);
    const size_t size = wire_size(&sample), rounds = test_scale(3000);
    const size_t packets_start = 2 + (sample.bytes[0] | (size_t)sample.bytes[1] << 8);
    size_t applied = 0;
    EXPECT_KEPT(trial_run_script(sample.bytes, size, &applied));
    EXPECT_EQ(applied, 5);
    test_rng rng = test_rng_start(1);
    for (size_t round = 0; round < rounds; round++) {
        memcpy(message.bytes, sample.bytes, size);
        for (uint32_t left = 1 + test_below(&rng, 3); left > 0; left--) {
            mutate(&rng, message.bytes, size, round % 3 == 0 ? 0 : packets_start);
        }
        EXPECT_KEPT(trial_run_script(message.bytes, size, &applied));
    }
    /* Damage both gets through and is refused. */
    EXPECT(applied > rounds && applied < 4 * rounds);
}
END_TEST

void test_register(void)
{
    test_add(a_description_that_breaks_a_rule_is_refused_with_the_cause);
    test_add(a_packet_that_breaks_a_rule_is_refused_whole_with_the_cause);
    test_add(text_is_refused_just_when_the_library_would_refuse_it);
    test_add(every_cut_and_every_flipped_bit_of_a_description_is_refused);
    test_add(every_cut_and_every_flipped_bit_of_a_packet_is_refused);
    test_add(a_bad_head_is_refused_with_the_cause);
    test_add(failing_each_allocation_changes_nothing);
    test_add(every_limit_on_memory_is_kept_and_the_peak_is_enough);
    test_add(a_few_bytes_cannot_ask_for_more_than_the_default_limit);
    test_add(the_default_limit_has_room_to_replace_the_largest_list);
    test_add(random_damage_under_right_checks_breaks_no_promise);
}
