#include "tests/support/chronicle.h"

#include "base/compiler.h"
#include "tests/support/readings.h"
#include "tests/support/records.h"
#include "tests/support/town.h"

#include <stdio.h>
#include <xxhash.h>

enum { WORLD_SIZE = 100, MIGRATION_BONUS = 1000, MOST_EXTRAS = 200 };

/* Each revision has another number of spares, so that a migration changes its size. */
typedef struct purse {
    int64_t gold;
    double home[2];
    int64_t spares[3];
} purse;

static uint32_t spare_count(uint32_t revision)
{
    return 1 + revision % 3;
}

static size_t purse_size(const chronicle *run)
{
    return offsetof(purse, spares) + spare_count(run->revision) * sizeof(int64_t);
}

static purse purse_of(int64_t gold)
{
    return (purse){gold, .home = {(double)(gold % WORLD_SIZE), 0}};
}

/* The model */

static town the_town; /* Of the run that was last opened. */

static uint64_t digest_of(const chronicle *run)
{
    uint64_t digest = run->revision;
    for (const chronicle_entity *one = run->entities; one < run->entities + run->count; one++) {
        const uint64_t numbers[] = {one->id, one->parent, (uint64_t)one->gold, one->has_mood};
        digest += XXH3_64bits_withSeed(&one->stored_body, sizeof one->stored_body,
                                       XXH3_64bits(numbers, sizeof numbers));
    }
    return digest;
}

static void tell(chronicle_notes *notes, chronicle_activity activity)
{
    notes->activity = activity;
    if (notes->tell != NULL) {
        notes->tell(notes);
    }
}

/* The model is as the next record will leave the world. */
static chronicle_entry *announce(chronicle *run, chronicle_activity activity)
{
    chronicle_entry *entry = &run->notes->entries[++run->record % CHRONICLE_RECORDS];
    run->sequence += activity == CHRONICLE_COMMIT;
    *entry = (chronicle_entry){activity, run->sequence,
                               orr_current_tick(run->db) + (activity == CHRONICLE_FENCE),
                               .digest = digest_of(run) + town_digest(&the_town.stored)};
    run->notes->started = run->record;
    return entry;
}

static void acknowledge(chronicle *run)
{
    run->notes->acknowledged = run->record;
    tell(run->notes, run->notes->activity);
}

static void read_entity(chronicle *run, orr_txn *txn, orr_entity id)
{
    purse value;
    float mood[2];
    EXPECT(run->count < CHRONICLE_ENTITIES);
    chronicle_entity *one = &run->entities[run->count++];
    EXPECT_OK(orr_get(txn, id, run->purse, &value, purse_size(run)));
    *one = (chronicle_entity){id, .gold = value.gold};
    EXPECT_OK(orr_get(txn, id, run->body, &one->body, sizeof one->body));
    EXPECT_OK(orr_parent_of(txn, id, &one->parent));
    one->stored_body = one->body;
    one->has_mood = orr_get(txn, id, run->mood, mood, sizeof mood) == ORR_OK;
}

static orr_query *query_of(const chronicle *run, orr_component component, uint32_t flags)
{
    orr_query *query;
    const orr_term term = {component, flags};
    EXPECT_OK(orr_query_create(run->db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1),
                               &query));
    return query;
}

/* Makes the model of what a database holds. */
static void read_model(chronicle *run)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    run->count = run->revision = 0;
    if (orr_component_find(run->db, "Purse", &run->purse) != ORR_OK) {
        return;
    }
    EXPECT_OK(orr_component_find(run->db, "Body", &run->body));
    EXPECT_OK(orr_component_find(run->db, "Mood", &run->mood));
    EXPECT_OK(orr_archetype_find(run->db, "Person", &run->person));
    EXPECT_OK(orr_component_describe(run->db, run->purse, &desc));
    run->revision = desc.revision;
    orr_txn *txn;
    orr_batch *batch;
    orr_query *query = query_of(run, run->purse, ORR_READ);
    EXPECT_OK(orr_txn_begin(run->db, NULL, &txn));
    EXPECT_OK(orr_batch_open(query, txn, &batch));
    while (orr_batch_next(batch)) {
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            read_entity(run, txn, orr_batch_entities(batch)[row]);
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_txn_rollback(txn);
    orr_query_destroy(query);
}

/* Steps */

static orr_status add_bonus(void *context, orr_entity entity, const orr_old_value *old, void *value)
{
    (void)context, (void)entity, (void)old;
    ((purse *)value)->gold += MIGRATION_BONUS;
    return ORR_OK;
}

static orr_status add_heat(void *context, orr_entity entity, const orr_old_value *old, void *value)
{
    (void)context, (void)entity, (void)old;
    ((chronicle_body *)value)->heat++;
    return ORR_OK;
}

/* The first time, it only adds the records. */
static void revise(chronicle *run)
{
    const uint32_t revision = ++run->revision;
    for (size_t at = 0; at < run->count; at++) {
        run->entities[at].gold += MIGRATION_BONUS;
        run->entities[at].body.heat++;
        run->entities[at].stored_body.heat++;
    }
    announce(run, revision == 1 ? CHRONICLE_SCHEMA : CHRONICLE_MIGRATION);
    const orr_status status = orr_register(
        run->db,
        SCHEMA(.flags = ORR_SCHEMA_ALLOW_LOSS,
               RECORDS(RECORD("Purse", .revision = revision, .id = &run->purse,
                              .migrate = add_bonus,
                              FIELDS(FIELD("gold", ORR_I64, .index = ORR_INDEX_ORDERED),
                                     FIELD("home", ORR_VEC2D, .spatial = ORR_SPATIAL_STATIC),
                                     FIELD("spares", ORR_I64, .count = spare_count(revision)))),
                       RECORD("Body", .revision = revision, .id = &run->body, .migrate = add_heat,
                              .storage = ORR_SINGLE_VERSION,
                              FIELDS(FIELD("at", ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC),
                                     FIELD("heat", ORR_I32, .index = ORR_INDEX_ORDERED))),
                       RECORD("Mood", .id = &run->mood, .storage = ORR_TRANSIENT,
                              FIELDS(FIELD("at", ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC)))),
               ARCHETYPES(ORR_ARCHETYPE("Person", &run->person, "Purse", "Body"))));
    EXPECT_OK(status);
    acknowledge(run);
}

static void revise_town(chronicle *run)
{
    town_note_migration(&the_town);
    announce(run, the_town.now.revision == 1 ? CHRONICLE_SCHEMA : CHRONICLE_MIGRATION);
    EXPECT_OK(town_catch_up_schema(&the_town));
    acknowledge(run);
}

static void add_extra(chronicle *run)
{
    char name[32];
    snprintf(name, sizeof name, "Extra%llu", (unsigned long long)(run->record % MOST_EXTRAS));
    if (orr_component_find(run->db, name, &(orr_component){0}) != ORR_OK) {
        announce(run, CHRONICLE_SCHEMA);
        EXPECT_OK(orr_register(run->db, SCHEMA(RECORDS(RECORD(name, .storage = ORR_SINGLE_VERSION,
                                                              FIELDS(FIELD("x", ORR_U8)))))));
        acknowledge(run);
    }
}

static chronicle_body random_body(test_rng *rng)
{
    const float x = (float)test_below(rng, WORLD_SIZE);
    const float y = (float)test_below(rng, WORLD_SIZE);
    return (chronicle_body){{x, y}, (int32_t)test_below(rng, 1000000)};
}

static chronicle_entity *find(chronicle *run, orr_entity id)
{
    chronicle_entity *one = run->entities;
    while (one->id != id) {
        one++;
    }
    return one;
}

static void pay(chronicle *run, orr_txn *txn, chronicle_entity *one)
{
    one->gold = test_below(&run->rng, 100000);
    const purse value = purse_of(one->gold);
    EXPECT_OK(orr_set(txn, one->id, run->purse, &value, purse_size(run)));
}

static void teleport(chronicle *run, orr_txn *txn, chronicle_entity *one)
{
    one->body = one->stored_body = random_body(&run->rng);
    EXPECT_OK(orr_set(txn, one->id, run->body, &one->body, sizeof one->body));
}

static void spawn(chronicle *run, orr_txn *txn)
{
    chronicle_entity *one = &run->entities[run->count++];
    *one = (chronicle_entity){0};
    EXPECT_OK(orr_spawn(txn, run->person, &one->id));
    pay(run, txn, one);
    teleport(run, txn, one);
}

static void adopt(chronicle *run, orr_txn *txn, chronicle_entity *one,
                  const chronicle_entity *parent)
{
    orr_entity above = parent->id;
    while (above != ORR_NONE && above != one->id) {
        above = find(run, above)->parent;
    }
    one->parent = above == ORR_NONE ? parent->id : ORR_NONE;
    EXPECT_OK(orr_reparent(txn, one->id, one->parent, 0));
}

static chronicle_entity *anyone(chronicle *run)
{
    return &run->entities[test_below(&run->rng, run->count)];
}

static void forget_with_children(chronicle *run, orr_entity id)
{
    chronicle_entity *one = find(run, id);
    *one = run->entities[--run->count];
    for (size_t at = 0; at < run->count;) {
        if (run->entities[at].parent == id) {
            forget_with_children(run, run->entities[at].id);
            at = 0;
        } else {
            at++;
        }
    }
}

/* Some of its children move out first. The rest go with it, or become roots. */
static void destroy(chronicle *run, orr_txn *txn, orr_entity id)
{
    const bool keeps_children = test_below(&run->rng, 2);
    for (chronicle_entity *one = run->entities; one < run->entities + run->count; one++) {
        if (one->parent == id && test_below(&run->rng, 2)) {
            adopt(run, txn, one, anyone(run));
        }
    }
    EXPECT_OK(orr_destroy(txn, id, keeps_children ? ORR_KEEP_CHILDREN : 0));
    for (size_t at = 0; keeps_children && at < run->count; at++) {
        run->entities[at].parent *= run->entities[at].parent != id;
    }
    forget_with_children(run, id);
}

static void act(chronicle *run, orr_txn *txn)
{
    const uint32_t choice = test_below(&run->rng, 10);
    if (run->count < 2 || (choice < 2 && run->count < CHRONICLE_ENTITIES)) {
        spawn(run, txn);
        return;
    }
    chronicle_entity *one = anyone(run);
    if (choice < 4) {
        destroy(run, txn, one->id);
    } else if (choice == 4) {
        teleport(run, txn, one);
    } else if (choice == 5) {
        one->has_mood = !one->has_mood;
        EXPECT_OK(one->has_mood
                      ? orr_add(txn, one->id, run->mood, (float[]){5, 5}, sizeof(float[2]))
                      : orr_remove(txn, one->id, run->mood));
    } else if (choice == 6) {
        adopt(run, txn, one, anyone(run));
    } else {
        pay(run, txn, one);
    }
}

static void commit(chronicle *run)
{
    char note[32];
    orr_txn *txn;
    uint64_t sequence;
    EXPECT_OK(orr_txn_begin(run->db, NULL, &txn));
    while (run->count < CHRONICLE_ENTITIES / 3) {
        spawn(run, txn);
    }
    for (uint32_t left = 1 + test_below(&run->rng, 6); left > 0; left--) {
        act(run, txn);
    }
    if (run->notes->has_town) {
        town_stage(&the_town, txn, the_town.now.count < TOWN_CELLS / 4 ? 60 : 6);
    }
    snprintf(note, sizeof note, "commit %llu",
             (unsigned long long)announce(run, CHRONICLE_COMMIT)->sequence);
    EXPECT_OK(orr_txn_note(txn, note));
    EXPECT_OK(orr_txn_commit(txn, &sequence));
    EXPECT_EQ(sequence, run->sequence);
    if (!(run->options.flags & ORR_OPEN_ASYNC) || orr_durable_sequence(run->db) == sequence) {
        acknowledge(run);
    }
}

/* Some passes change every row, and so are stored as whole chunks. */
static void write_in_place(chronicle *run)
{
    const uint32_t one_in = test_below(&run->rng, 3) == 0 ? 1 : 20;
    orr_query *query = query_of(run, run->body, ORR_WRITE);
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            if (test_below(&run->rng, one_in) == 0) {
                chronicle_entity *one = find(run, orr_batch_entities(batch)[row]);
                chronicle_body *body = (chronicle_body *)orr_batch_write(batch, 0) + row;
                EXPECT_EQ(body->heat, one->body.heat);
                *body = one->body = random_body(&run->rng);
            }
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
    for (int left = 3; run->notes->has_town && left > 0; left--) {
        EXPECT_OK(town_write_in_place(&the_town));
    }
}

static void announce_stored(chronicle *run, chronicle_activity activity)
{
    for (size_t at = 0; at < run->count; at++) {
        run->entities[at].stored_body = run->entities[at].body;
    }
    town_note_stored(&the_town);
    const uint64_t hash = run->has_dead_ids ? 0 : test_hash(run->db);
    announce(run, activity)->hash = hash;
}

static void fence(chronicle *run)
{
    const bool stores =
        (orr_current_tick(run->db) + 1) % ORR_MAX(run->options.store_interval, 1) == 0;
    if (stores) {
        announce_stored(run, CHRONICLE_FENCE);
    }
    EXPECT_OK(orr_fence(run->db, NULL));
    if (stores && run->options.max_lag == ORR_NO_LAG) {
        acknowledge(run);
    }
}

void chronicle_do(chronicle *run, chronicle_activity activity)
{
    tell(run->notes, activity);
    switch (activity) {
    case CHRONICLE_COMMIT:
        commit(run);
        break;
    case CHRONICLE_IN_PLACE:
        write_in_place(run);
        break;
    case CHRONICLE_FENCE:
        fence(run);
        break;
    case CHRONICLE_SCHEMA:
        add_extra(run);
        break;
    case CHRONICLE_MIGRATION:
        (run->notes->has_town && test_below(&run->rng, 2) ? revise_town : revise)(run);
        break;
    case CHRONICLE_COMPACTION:
        EXPECT_OK(orr_compact(run->db));
        acknowledge(run);
        break;
    default:
        announce_stored(run, CHRONICLE_CLOSE);
        EXPECT_OK(orr_close(run->db));
        acknowledge(run);
    }
}

void chronicle_step(chronicle *run)
{
    const uint32_t choice = test_below(&run->rng, 100);
    chronicle_do(run, choice < 2    ? CHRONICLE_MIGRATION
                      : choice < 3  ? CHRONICLE_SCHEMA
                      : choice < 5  ? CHRONICLE_COMPACTION
                      : choice < 25 ? CHRONICLE_FENCE
                      : choice < 45 ? CHRONICLE_IN_PLACE
                                    : CHRONICLE_COMMIT);
}

/* An opening changes nothing, so its entry is that of the record before. */
static void start(chronicle *run, orr_options options, chronicle_notes *notes, uint64_t stream)
{
    *run = (chronicle){.options = options,
                       .notes = notes,
                       .rng = test_rng_start(stream),
                       .record = notes->acknowledged + 1};
    chronicle_entry *entry = &notes->entries[run->record % CHRONICLE_RECORDS];
    *entry = *chronicle_entry_of(notes, run->record - 1);
    entry->activity = CHRONICLE_OPENING;
    run->sequence = entry->sequence;
    notes->started = run->record;
}

static void go_on(chronicle *run)
{
    acknowledge(run);
    read_model(run);
    run->has_dead_ids = town_attach(&the_town, run->db, run->rng.state);
    if (run->revision == 0) {
        tell(run->notes, CHRONICLE_SCHEMA);
        revise(run);
    }
    if (run->notes->has_town && the_town.now.revision == 0) {
        revise_town(run);
    }
    if (run->has_dead_ids) {
        chronicle_do(run, CHRONICLE_FENCE);
        run->has_dead_ids = false;
        town_expect(&the_town);
    }
}

void chronicle_open(chronicle *run, const char *path, orr_options options, chronicle_notes *notes,
                    uint64_t stream)
{
    options.struct_size = sizeof options;
    options.flags |= ORR_OPEN_CREATE;
    options.workers += options.workers == 0;
    start(run, options, notes, stream);
    tell(notes,
         notes->strangers > 0 && notes->acknowledged == 0 ? CHRONICLE_UPGRADE : CHRONICLE_OPENING);
    EXPECT_OK(orr_open(path, &options, &run->db));
    go_on(run);
}

void chronicle_adopt(chronicle *run, orr_db *db, chronicle_notes *notes, uint64_t stream)
{
    start(run, (orr_options){0}, notes, stream);
    run->db = db;
    go_on(run);
}

/* Expecting */

static size_t count_in_corner(orr_txn *txn, orr_component component)
{
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(orr_search_box(txn, component, (double[]){0, 0},
                             (double[]){WORLD_SIZE / 2.0, WORLD_SIZE}, NULL, &results));
    const size_t count = results.count;
    orr_results_free(&results);
    return count;
}

static void expect_trees(const chronicle *found)
{
    size_t homes = 0, bodies = 0, moods = 0;
    for (const chronicle_entity *one = found->entities; one < found->entities + found->count;
         one++) {
        homes += one->gold % WORLD_SIZE <= WORLD_SIZE / 2;
        bodies += one->body.at[0] <= WORLD_SIZE / 2.0;
        moods += one->has_mood;
    }
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(found->db, NULL, &txn));
    EXPECT_EQ(count_in_corner(txn, found->purse), homes);
    EXPECT_EQ(count_in_corner(txn, found->body), bodies);
    EXPECT_EQ(count_in_corner(txn, found->mood), moods);
    orr_txn_rollback(txn);
}

void chronicle_expect(orr_db *db, const chronicle_notes *notes, uint64_t record)
{
    const chronicle_entry *entry = chronicle_entry_of(notes, record);
    const orr_stats stats = test_stats(db);
    static town_world found_town;
    chronicle found = {.db = db};
    read_model(&found);
    town_read(db, &found_town);
    EXPECT_MSG(digest_of(&found) + town_digest(&found_town) == entry->digest,
               "the world differs at record %llu", (unsigned long long)record);
    EXPECT_EQ(stats.sequence, entry->sequence);
    EXPECT_EQ(stats.entities, found.count + found_town.count + notes->strangers);
    EXPECT(entry->hash == 0 || test_hash(db) == entry->hash);
    if (found.revision > 0) {
        expect_trees(&found);
    }
}

uint64_t chronicle_expect_recovered(const char *path, const chronicle_notes *notes,
                                    uint64_t acknowledged)
{
    orr_db *db;
    orr_position position = {0};
    const orr_status status =
        orr_open(path, &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY, .workers = 1), &db);
    if (status == ORR_NOT_FOUND && acknowledged + notes->strangers == 0) {
        return 0;
    }
    EXPECT_OK(status);
    EXPECT_STATUS(orr_get_position(db, &position),
                  test_stats(db).format_version > 1 ? ORR_OK : ORR_UNSUPPORTED);
    EXPECT_MSG(position.record >= acknowledged && position.record <= notes->started,
               "record %llu was recovered, and %llu acknowledged",
               (unsigned long long)position.record, (unsigned long long)acknowledged);
    chronicle_expect(db, notes, position.record);
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
    return position.record;
}
