/* One decoder under decoder_trial.h's watch, and packets for it that are written by hand. */
#ifndef ORR_TESTS_DECODER_FIXTURE_H
#define ORR_TESTS_DECODER_FIXTURE_H

#include "tests/support/decoder_trial.h"
#include "tests/support/test.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static decoder_trial trial;
static wire_writer message;

#define EXPECT_KEPT(call) expect_kept((call), __FILE__, __LINE__)

static inline void expect_kept(const char *broken, const char *file, int line)
{
    if (broken != NULL) {
        test_fail(file, line, "broken: %s, after %s \"%s\"", broken,
                  orr_decoder_status_name(trial.status), trial.error.message);
    }
}

/* The call, which writes to `trial.error`, gives `wanted` and has `words` in its message. */
#define EXPECT_GIVES(call, wanted, words)                                                          \
    expect_gives((call), (wanted), (words), __FILE__, __LINE__)
#define EXPECT_DONE(call) EXPECT_GIVES(call, ORR_DECODER_OK, "")

static inline void expect_gives(orr_decoder_status got, orr_decoder_status wanted,
                                const char *words, const char *file, int line)
{
    if (got != wanted || strstr(trial.error.message, words) == NULL) {
        test_fail(file, line, "it gave %s \"%s\", not %s \"%s\"", orr_decoder_status_name(got),
                  trial.error.message, orr_decoder_status_name(wanted), words);
    }
}

/* Starts again with `settings`, and with `message` as the description. */
static inline orr_decoder_status start_with(decoder_trial settings)
{
    EXPECT_KEPT(trial_end(&trial));
    trial = settings;
    EXPECT_KEPT(trial_start(&trial, message.bytes, wire_size(&message)));
    return trial.status;
}

static inline void start_sample(uint64_t max_bytes)
{
    wire_sample_description(&message);
    wire_seal(&message);
    EXPECT_DONE(start_with((decoder_trial){.max_bytes = max_bytes}));
}

static inline void finish(void)
{
    EXPECT_KEPT(trial_end(&trial));
}

static inline orr_decoder_status apply_bytes(const void *bytes, size_t size)
{
    EXPECT_KEPT(trial_apply(&trial, bytes, size));
    return trial.status;
}

static inline orr_decoder_status seal_and_apply(void)
{
    wire_seal(&message);
    return apply_bytes(message.bytes, wire_size(&message));
}

static inline void start_next_packet(void)
{
    wire_start_packet(&message, trial.schema_hash, orr_decoder_tick(trial.decoder) + 1);
}

/* Applies a packet of the next tick, given from its count of records on as for wire_put(). */
#define APPLY(...) (start_next_packet(), wire_put(&message, __VA_ARGS__), seal_and_apply())

static inline void apply_samples(size_t count)
{
    for (size_t at = 0; at < count; at++) {
        EXPECT_DONE(APPLY("%s", wire_sample_packet(at)));
    }
}

static inline size_t entity_count(void)
{
    size_t count;
    orr_decoder_entities(trial.decoder, &count);
    return count;
}

static inline const void *value_of(orr_decoder_entity entity, orr_decoder_component component)
{
    const void *value = orr_decoder_get_list(trial.decoder, entity, component, NULL);
    EXPECT(value != NULL);
    return value;
}

/* Applies a packet with no records, and a piece of `whole`. */
static inline orr_decoder_status apply_piece(uint32_t lane, uint32_t serial, const uint8_t *whole,
                                             size_t whole_size, size_t offset, size_t size)
{
    start_next_packet();
    wire_put(&message, "u16:0 u8:%u n:%u n:%zu n:%zu", lane, serial, whole_size, offset);
    wire_bytes(&message, whole + offset, size);
    return seal_and_apply();
}

#endif
