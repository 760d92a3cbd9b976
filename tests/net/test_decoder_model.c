/* Random packets, some of them spoilt at their ends, against an array of places. */
#include "tests/net/decoder_fixture.h"

#include <inttypes.h>

enum { PLACES = 48, IDS = 64 };

typedef struct place {
    uint64_t id; /* 0 if it is empty. */
    bool has[WIRE_NAME + 1];
    wire_health health;
    int32_t steps[3];
    char name[4];
} place;

typedef struct model {
    place places[PLACES];
} model;

static test_rng rng;

/* Both ids and places share their low bits, which makes the decoder's trees deep. */
static uint64_t id_of(uint32_t number)
{
    return number % 2 == 0 ? number + 1 : (uint64_t)number << 57 | 1;
}

static uint32_t number_of(uint32_t position)
{
    return position < PLACES / 2 ? position : (position - PLACES / 2 + 1) << 15;
}

static void put_health(place *entity, bool is_patch)
{
    int32_t *fields[] = {&entity->health.points, &entity->health.most};
    for (size_t at = 0; at < 2; at++) {
        const bool is_given = test_below(&rng, 2);
        *fields[at] = is_given ? (int32_t)test_below(&rng, 3) - 1 : is_patch ? *fields[at] : 0;
        wire_put(&message, is_given ? "1 s:%d" : "0", *fields[at]);
    }
}

static void put_body(place *entity, bool is_patch)
{
    const uint32_t width = 1 + test_below(&rng, 12);
    const bool is_near = is_patch && test_below(&rng, 4) > 0;
    wire_put(&message, "1 %d u5:%u", is_near, width);
    for (size_t axis = 0; axis < 3; axis++) {
        const int32_t move = (int32_t)test_below(&rng, 1u << width) - (1 << (width - 1));
        entity->steps[axis] = (is_near ? entity->steps[axis] : 0) + move;
        wire_bits(&message, (uint64_t)entity->steps[axis], width);
    }
    wire_put(&message, "0");
}

static void put_part(place *entity, orr_decoder_component component, bool is_enter)
{
    const uint32_t choice = is_enter ? 0 : test_below(&rng, component == WIRE_NAME ? 2 : 5);
    const bool is_patch = choice >= 2;
    wire_put(&message, "1 u3:%u %s", component - 1, is_patch ? "0" : choice == 0 ? "10" : "11");
    entity->has[component] = is_patch ? entity->has[component] : choice == 0;
    if (choice != 1 && component == WIRE_HEALTH) {
        put_health(entity, is_patch);
    } else if (choice != 1 && component == WIRE_BODY) {
        put_body(entity, is_patch);
    } else if (choice != 1 && component == WIRE_NAME) {
        memset(entity->name, 0, sizeof entity->name);
        memset(entity->name, 'a' + (int)test_below(&rng, 2), test_below(&rng, sizeof entity->name));
        wire_put(&message, "'%s", entity->name);
    }
}

static void put_parts(place *entity, bool is_enter)
{
    const orr_decoder_component components[] = {WIRE_DISABLED, WIRE_BODY, WIRE_HEALTH, WIRE_NAME};
    for (size_t at = 0; at < COUNT_OF(components); at++) {
        if (test_below(&rng, 2)) {
            put_part(entity, components[at], is_enter);
        }
    }
    wire_put(&message, "0");
}

static void put_record(model *world, uint32_t position)
{
    place *entity = &world->places[position];
    if (entity->id != 0 && test_below(&rng, 3) > 0) {
        wire_put(&message, "0");
        put_parts(entity, false);
        return;
    }
    const uint64_t id = id_of(test_below(&rng, IDS));
    place *found = world->places;
    while (found < world->places + PLACES && found->id != id) {
        found++;
    }
    /* One in an earlier place may have had its record already. */
    if (found < entity || test_below(&rng, 4) == 0) {
        wire_put(&message, "11");
        *entity = (place){0};
        return;
    }
    if (found < world->places + PLACES) {
        *found = (place){0};
    }
    *entity = (place){.id = id};
    wire_put(&message, "10 id:%" PRIu64, id);
    put_parts(entity, true);
}

static void put_records(model *world)
{
    const uint64_t chosen = test_random(&rng) & test_random(&rng) >> (64 - PLACES);
    wire_put(&message, "u16:%d", __builtin_popcountll(chosen));
    for (uint32_t position = 0, least = 0; position < PLACES; position++) {
        if (chosen >> position & 1) {
            wire_put(&message, "g:%u", number_of(position) + 1 - least);
            least = number_of(position) + 1;
            put_record(world, position);
        }
    }
}

static void expect_entity(const place *entity)
{
    for (orr_decoder_component component = 1; component <= WIRE_NAME; component++) {
        EXPECT_EQ(orr_decoder_has(trial.decoder, entity->id, component), entity->has[component]);
    }
    EXPECT(!entity->has[WIRE_HEALTH] ||
           memcmp(value_of(entity->id, WIRE_HEALTH), &entity->health, sizeof entity->health) == 0);
    EXPECT(!entity->has[WIRE_NAME] || strcmp(value_of(entity->id, WIRE_NAME), entity->name) == 0);
    for (size_t axis = 0; axis < 3 && entity->has[WIRE_BODY]; axis++) {
        const wire_body *body = value_of(entity->id, WIRE_BODY);
        EXPECT(body->at[axis] * 128 == (float)entity->steps[axis]);
    }
}

static void expect_copy(const model *world)
{
    size_t count = 0;
    for (const place *entity = world->places; entity < world->places + PLACES; entity++) {
        if (entity->id != 0) {
            EXPECT(orr_decoder_contains(trial.decoder, entity->id));
            expect_entity(entity);
            count++;
        }
    }
    EXPECT_EQ(entity_count(), count);
}

START_TEST(the_copy_follows_the_packets_that_are_applied_and_no_others)
{
    rng = test_rng_start(1);
    model world = {0};
    start_sample(0);
    for (size_t left = test_scale(3000); left > 0; left--) {
        model next = world;
        start_next_packet();
        put_records(&next);
        const bool is_spoilt = test_below(&rng, 5) == 0;
        if (is_spoilt) {
            wire_put(&message, "pad u8:8");
        }
        const bool may_starve = !is_spoilt && test_below(&rng, 4) == 0;
        trial.fail_in = may_starve ? 1 + test_below(&rng, 30) : 0;
        const orr_decoder_status status = seal_and_apply();
        EXPECT_GIVES(status,
                     is_spoilt                          ? ORR_DECODER_CORRUPT
                     : may_starve && trial.fail_in == 0 ? ORR_DECODER_NO_MEMORY
                                                        : ORR_DECODER_OK,
                     "");
        world = status == ORR_DECODER_OK ? next : world;
        expect_copy(&world);
    }
    finish();
}
END_TEST

void test_register(void)
{
    test_add(the_copy_follows_the_packets_that_are_applied_and_no_others);
}
