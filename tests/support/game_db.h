/* A small game's schema, and one-line ways to change and read it, for the suites of the tick. Every
 * call here fails the test unless it succeeds. */
#ifndef ORR_TESTS_GAME_DB_H
#define ORR_TESTS_GAME_DB_H

#include "tests/support/readings.h"
#include "tests/support/test.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

typedef struct Position {
    float at[3];
    uint32_t category; /* Default 1. */
} Position;

typedef struct Box {
    float min[3];
    float max[3];
} Box;

/* The components, by the ids that game_open() gives them. */
enum {
    POSITION = 4, /* single_version; a dynamic tree with categories. */
    VELOCITY,     /* single_version; float[3]. */
    HULL,         /* single_version; a Box in local space, by default +- 0.5, in a dynamic tree. */
    HIT,          /* single_version; int32_t. */
    SCRATCH,      /* transient; int32_t. */
    HEALTH,       /* versioned; int32_t, by default 100. */
    TARGET,       /* versioned; orr_entity. */
    ACCOUNT,      /* versioned; int32_t, unique. */
    FROZEN        /* A tag. */
};

/* The named archetypes, likewise. */
enum {
    MOVER = 1, /* Position, Velocity, Health */
    NODE,      /* LocalTransform */
    VEHICLE,   /* LocalTransform, Hull */
    PLAYER     /* Account */
};

/* In memory for a NULL path. `options` may be NULL; commits never wait for the disk. */
orr_db *game_open(const char *path, const orr_options *options);

/* Checks the database's integrity, and closes it. */
void game_close(orr_db *db);

orr_txn *game_begin(orr_db *db);
void game_commit(orr_txn *txn);
orr_fence_stats game_fence(orr_db *db);

orr_query *game_query(orr_db *db, const orr_term *terms, size_t count);

/* QUERY(db, {POSITION, ORR_WRITE}, {VELOCITY, ORR_READ}), and the same for a system's fields. */
#define TERM_COUNT(...) (sizeof((const orr_term[]){__VA_ARGS__}) / sizeof(orr_term))
#define QUERY(db, ...) game_query((db), (const orr_term[]){__VA_ARGS__}, TERM_COUNT(__VA_ARGS__))
#define TERMS(...) .terms = (const orr_term[]){__VA_ARGS__}, .term_count = TERM_COUNT(__VA_ARGS__)

/* SYSTEM("move", .chunk = move, TERMS(...)) points to an orr_system_desc. */
#define SYSTEM(...) (&ORR_INIT(orr_system_desc, .name = __VA_ARGS__))

/* Calls `visit` for each batch of a query, and gives the number of rows. `visit` may be NULL. */
size_t game_iterate(orr_query *query, orr_txn *txn, orr_chunk_fn *visit, void *context);

/* Each of these is one transaction. `value` has the component's size. */
orr_entity game_spawn(orr_db *db, orr_archetype archetype);
void game_spawn_many(orr_db *db, orr_archetype archetype, size_t count, orr_entity *entities);
void game_destroy(orr_db *db, orr_entity entity);
void game_add(orr_db *db, orr_entity entity, orr_component component, const void *value);
void game_remove(orr_db *db, orr_entity entity, orr_component component);
void game_reparent(orr_db *db, orr_entity entity, orr_entity parent, uint32_t flags);
void game_read(orr_db *db, orr_entity entity, orr_component component, void *value);
int32_t game_number(orr_db *db, orr_entity entity, orr_component component);
bool game_has(orr_db *db, orr_entity entity, orr_component component);
bool game_is_alive(orr_db *db, orr_entity entity);
orr_entity game_parent(orr_db *db, orr_entity entity);

/* The entity whose shape touches the point, of which there is at most one, or ORR_NONE. */
orr_entity game_at(orr_db *db, orr_component component, double x, double y, double z);

/* Every way to write a value. A versioned one takes only those before WRITE_COLUMN. */
typedef enum write_path {
    WRITE_TRANSACTION,
    WRITE_OWN_BUFFER,
    WRITE_BATCH_BUFFER,
    WRITE_SYSTEM_BUFFER,
    WRITE_COLUMN,
    WRITE_BY_ID,
    WRITE_SYSTEM_COLUMN,
    WRITE_PATHS
} write_path;

/* Writes a value, with no fence. The systems' paths run a frame of no time. */
void game_write(orr_db *db, write_path path, orr_entity entity, orr_component component,
                const void *value);

/* Lines of text. The two callbacks take one as their context, and a skip becomes
 * "ORR_CONFLICT in SYSTEM on ENTITY". What does not fit is only counted. */
typedef struct game_notes {
    size_t count;
    char text[4096];
} game_notes;

void game_note(game_notes *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));
void game_note_log(void *notes, uint32_t level, const char *message);
void game_note_skip(void *notes, const orr_skip *skip);

/* The notes have the text that the format gives. */
void game_expect_note(const game_notes *notes, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
