/* A small world that uses every stored feature, and all that release 2.0 wrote of it: format-2/.
 *
 *   world/   its folder as a crash left it, with history from its first tick
 *   seed/    a follower's copy of it, from before anything was spawned
 *   feed     every record since that copy
 *   dump     the world at its end
 *   parcel   the hero and all below it
 *   wire     the description of what is sent
 *   packets  those that reached the hero's client, which lost every fourth
 *   receipt  that client's last acknowledgement
 *
 * In `feed` and `packets`, each item follows its size as a u32. */
#ifndef ORR_TESTS_RELEASE_REALM_H
#define ORR_TESTS_RELEASE_REALM_H

#include <orrery/orrery.h>

typedef struct Account {
    char name[12];
    uint16_t level;
    int64_t gold;
} Account;

typedef struct Body {
    float at[2];
    uint32_t kind;
} Body;

typedef struct Ties {
    orr_entity guild, owner, vault; /* Their rules are clear, destroy and refuse. */
    uint8_t rank;
} Ties;

typedef struct Item {
    orr_entity maker;
    float weight;
    uint16_t kind;
} Item;

typedef struct Sample {
    uint64_t u64;
    int64_t i64;
    double f64;
    orr_entity entity;
    uint32_t u32;
    int32_t i32;
    float f32;
    uint16_t u16;
    int16_t i16;
    uint8_t u8;
    int8_t i8;
    bool flag;
    char text[5];
} Sample;

enum { ACCOUNT = 40, BODY, TIES, SAMPLE, BIO, BLOB, BAG, HEAT, FLAG, LATE };
enum { PLAYERS = 1, MOVERS };

/* The gem is disabled, and the dust is so through it. The pet goes with the traitor. */
enum { GUILD = 1, TRAITOR, HERO, RIVAL, SWORD, GEM, DUST, PET, FIRST_MOVER };
enum { MOVER_COUNT = 300, BLOB_SIZE = 20000, VIEW_RADIUS = 50, SESSION = 77 };

/* The first tick after each event. Movers take a step in each of STEPS ticks from MOVING. */
enum { FOUNDED = 1, MIGRATED, BETRAYED, MOVING, STEPS = 8, LAST_TICK = 60 };

#define HERO_BIO "Zo\xc3\xab, the first of her name"

static const Sample HERO_SAMPLE = {UINT64_MAX, INT64_MIN, 1e-300, RIVAL, UINT32_MAX, -7,    0.1F,
                                   65535,      INT16_MIN, 255,    -128,  true,       "five"};

static inline uint8_t blob_byte(size_t at)
{
    return (uint8_t)(at * at / 7);
}

/* At the second revision. */
void realm_register(orr_db *db);

/* The hero's client. It ends with `*clients`. */
orr_client *realm_connect(orr_db *db, orr_clients **clients);

/* Writes all of the above into a new folder, and kills the process. */
void realm_write(void *folder);

#endif
