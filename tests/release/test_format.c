/* format-1/ is a database that the first release stored, and that every build must open to the
 * values below. write_world() shows how it was made, and this build's own copy of it is held to the
 * same values. It ends as a crash would, with commits in the journal. */
#include "tests/support/damage.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { LAST_TYPE = ORR_SPHERE3D, TEXT = 12, ARRAY = 3, UNITS = 2100, MOST_BYTES = 1024 };

#define STORED_HASH 0x4e967cded033c5d2u

typedef struct Unit {
    float box[4];
    uint32_t kind;
    int32_t rank;
} Unit;

typedef struct Account {
    char name[8];
    int64_t gold;
    double home[3];
} Account;

static const orr_field_desc unit_fields[] = {
    ORR_FIELD(Unit, box, ORR_AABB2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 0.5,
              .space = ORR_SPACE_LOCAL, .category = "kind"),
    ORR_FIELD(Unit, kind, ORR_U32, .default_value = &(uint32_t){1}),
    ORR_FIELD(Unit, rank, ORR_I32, .index = ORR_INDEX_ORDERED)};
static const orr_field_desc account_fields[] = {
    ORR_FIELD(Account, name, ORR_STRING, .index = ORR_INDEX_UNIQUE),
    ORR_FIELD(Account, gold, ORR_I64),
    ORR_FIELD(Account, home, ORR_VEC3D, .spatial = ORR_SPATIAL_STATIC)};
static const orr_field_desc timer_fields[] = {{.struct_size = sizeof(orr_field_desc),
                                               .name = "left",
                                               .type = ORR_I32,
                                               .default_value = &(int32_t){60}}};

static orr_component all_versioned, all_in_place, unit, account, timer, flag;
static orr_archetype samples, units;

/* Ids are given out from 1: two samples, the units, and then one from the journal. */
enum { FENCED_SAMPLE = 1, JOURNALED_SAMPLE = 2, FIRST_UNIT = 3 };
enum { DESTROYED_EARLY = FIRST_UNIT + 7, DESTROYED_LATE = FIRST_UNIT + 8 };
#define REBORN (((orr_entity)1 << 32) + DESTROYED_EARLY)

static void register_schema(orr_db *db, uint32_t account_revision)
{
    orr_field_desc every[LAST_TYPE + 1];
    char names[LAST_TYPE + 1][8];
    for (uint32_t at = 0; at <= LAST_TYPE; at++) {
        snprintf(names[at], sizeof names[at], "f%u", at);
        every[at] = ORR_INIT(orr_field_desc, .name = names[at], .type = at > 0 ? at : ORR_I16,
                             .count = at > 0 ? 1 : ARRAY, .length = at == ORR_STRING ? TEXT : 0);
    }
    const orr_component_desc components[] = {
        ORR_INIT(orr_component_desc, .name = "All.Versioned", .fields = every,
                 .field_count = LAST_TYPE + 1, .id = &all_versioned),
        ORR_INIT(orr_component_desc, .name = "All.InPlace", .storage = ORR_SINGLE_VERSION,
                 .fields = every, .field_count = LAST_TYPE + 1, .id = &all_in_place),
        ORR_COMPONENT(Unit, unit_fields, .storage = ORR_SINGLE_VERSION, .id = &unit),
        ORR_COMPONENT(Account, account_fields, .revision = account_revision, .id = &account),
        ORR_INIT(orr_component_desc, .name = "Timer", .storage = ORR_TRANSIENT,
                 .fields = timer_fields, .field_count = 1, .id = &timer),
        ORR_INIT(orr_component_desc, .name = "Flag", .id = &flag)};
    const orr_archetype_desc archetypes[] = {
        ORR_ARCHETYPE("Samples", &samples, "All.Versioned", "All.InPlace", "Timer"),
        ORR_ARCHETYPE("Units", &units, "Unit", "LocalTransform")};
    EXPECT_OK(
        orr_register(db, &ORR_INIT(orr_schema_desc, .components = components, .component_count = 6,
                                   .archetypes = archetypes, .archetype_count = 2)));
}

/* Gives every scalar of every field a value of its own, and the size of the whole. */
static size_t sample_value(orr_db *db, orr_component component, orr_entity seed, uint8_t *value)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    EXPECT_OK(orr_component_describe(db, component, &desc));
    EXPECT(desc.size <= MOST_BYTES && desc.field_count == LAST_TYPE + 1);
    memset(value, 0, MOST_BYTES);
    for (size_t position = 0; position < desc.field_count; position++) {
        orr_field_desc field = ORR_INIT(orr_field_desc);
        orr_type_info type = ORR_INIT(orr_type_info);
        EXPECT_OK(orr_field_describe(db, component, position, &field));
        EXPECT_OK(orr_type_describe(field.type, &type));
        const size_t size = type.size / type.scalars;
        for (size_t at = field.offset; at < field.offset + field.size; at += size) {
            const double real = (double)(at + seed * 1000 + component) / 8;
            const uint64_t whole = type.scalar == ORR_BOOL     ? 1
                                   : type.scalar == ORR_STRING ? 'a' + (at + seed) % 26
                                   : type.scalar == ORR_ENTITY ? FIRST_UNIT + seed
                                                               : 0xf1e2d3c4b5a69788u + at + seed;
            const float single = (float)real;
            memcpy(value + at,
                   type.scalar == ORR_F64   ? (const void *)&real
                   : type.scalar == ORR_F32 ? (const void *)&single
                                            : &whole,
                   size);
        }
    }
    return desc.size;
}

static void set_sample(orr_db *db, orr_txn *txn, orr_entity entity)
{
    uint8_t value[MOST_BYTES];
    EXPECT_OK(
        orr_set(txn, entity, all_versioned, value, sample_value(db, all_versioned, entity, value)));
    EXPECT_OK(
        orr_set(txn, entity, all_in_place, value, sample_value(db, all_in_place, entity, value)));
    EXPECT_OK(orr_set(txn, entity, timer, &(int32_t){5}, sizeof(int32_t)));
}

static void write_fenced(orr_db *db)
{
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    EXPECT_OK(orr_spawn_many(txn, samples, 2, NULL, 0, NULL));
    set_sample(db, txn, FENCED_SAMPLE);
    for (int32_t rank = 0; rank < UNITS; rank++) {
        const Unit value = {{0, 0, 0.5F, 0.5F}, 1u << rank % 4, rank};
        const orr_transform pose = ORR_TRANSFORM_AT((float)rank, 0, 0);
        const orr_values columns[] = {{unit, sizeof value, &value},
                                      {ORR_LOCAL_TRANSFORM, sizeof pose, &pose}};
        EXPECT_OK(orr_spawn_many(txn, units, 1, columns, 2, NULL));
    }
    EXPECT_OK(orr_reparent(txn, FIRST_UNIT + 1, FIRST_UNIT + 2000, 0));
    EXPECT_OK(orr_add(txn, FIRST_UNIT + 3, account, &(Account){"zo\xc3\xab", 70, {1, 2, 3}},
                      sizeof(Account)));
    EXPECT_OK(orr_add(txn, FIRST_UNIT + 4, flag, NULL, 0));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    EXPECT_OK(orr_destroy(txn, DESTROYED_EARLY, 0));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    register_schema(db, 2);
    EXPECT_OK(orr_fence(db, NULL));
    EXPECT_OK(orr_fence(db, NULL));
}

static void write_journaled(orr_db *db)
{
    orr_txn *txn;
    orr_entity reborn;
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    EXPECT_OK(orr_spawn(txn, units, &reborn));
    EXPECT_OK(orr_add(txn, reborn, account, &(Account){"al", 30, {4, 5, 6}}, sizeof(Account)));
    EXPECT_OK(orr_set(txn, reborn, unit, &(Unit){{0, 9, 1, 10}, 16, -1}, sizeof(Unit)));
    EXPECT_OK(orr_reparent(txn, reborn, FIRST_UNIT + 1, 0));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    set_sample(db, txn, JOURNALED_SAMPLE);
    EXPECT_OK(orr_remove(txn, FIRST_UNIT + 4, flag));
    EXPECT_OK(orr_add(txn, FIRST_UNIT + 5, flag, NULL, 0));
    EXPECT_OK(orr_destroy(txn, DESTROYED_LATE, 0));
    EXPECT_OK(orr_txn_commit(txn, NULL));
}

static void write_world(void *folder)
{
    orr_db *db;
    EXPECT_OK(orr_open(folder, &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE), &db));
    register_schema(db, 1);
    write_fenced(db);
    write_journaled(db);
    raise(SIGKILL);
}

static void expect_samples(orr_db *db, orr_txn *txn)
{
    for (orr_entity entity = FENCED_SAMPLE; entity <= JOURNALED_SAMPLE; entity++) {
        for (orr_component component = all_versioned; component <= all_in_place; component++) {
            uint8_t wanted[MOST_BYTES];
            uint8_t got[MOST_BYTES];
            const size_t size = sample_value(db, component, entity, wanted);
            EXPECT_OK(orr_get(txn, entity, component, got, size));
            EXPECT(memcmp(got, wanted, size) == 0);
        }
        int32_t left;
        EXPECT_OK(orr_get(txn, entity, timer, &left, sizeof left));
        EXPECT_EQ(left, 60);
    }
}

static void expect_units(orr_txn *txn)
{
    for (int32_t rank = 0; rank < UNITS; rank++) {
        const orr_entity entity = FIRST_UNIT + (orr_entity)rank;
        const bool is_dead = entity == DESTROYED_EARLY || entity == DESTROYED_LATE;
        orr_entity found;
        orr_matrix matrix;
        EXPECT_OK(orr_find(txn, unit, "rank", &rank, sizeof rank, &found));
        EXPECT_EQ(found, is_dead ? ORR_NONE : entity);
        EXPECT_STATUS(orr_get(txn, entity, ORR_LOCAL_TO_WORLD, &matrix, sizeof matrix),
                      is_dead ? ORR_NO_ENTITY : ORR_OK);
        EXPECT(is_dead || matrix.m[12] == (float)(rank == 1 ? 2001 : rank));
        EXPECT_EQ(orr_get(txn, entity, flag, NULL, 0) == ORR_OK, rank == 5);
    }
}

static void expect_links_and_indexes(orr_txn *txn)
{
    orr_entity found;
    double distance;
    size_t depth;
    Account value;
    orr_results one =
        ORR_INIT(orr_results, .entities = &found, .distances = &distance, .capacity = 1);
    EXPECT_OK(orr_depth_of(txn, REBORN, &depth));
    EXPECT_EQ(depth, 2);
    EXPECT_OK(orr_children_of(txn, FIRST_UNIT + 2000, &one));
    EXPECT(one.count == 1 && found == FIRST_UNIT + 1);
    EXPECT_OK(orr_search_nearest(txn, unit, (double[]){2001, 0}, 1, 100,
                                 &ORR_INIT(orr_filter, .categories = 16), &one));
    EXPECT(found == REBORN && distance == 9);
    EXPECT_OK(orr_search_radius(txn, account, (double[]){1, 2, 3}, 0, NULL, &one));
    EXPECT(one.count == 1 && found == FIRST_UNIT + 3);
    EXPECT_OK(orr_get(txn, found, account, &value, sizeof value));
    EXPECT(strcmp(value.name, "zo\xc3\xab") == 0 && value.gold == 70);
    EXPECT_OK(orr_find(txn, account, "name", "al", 2, &found));
    EXPECT_EQ(found, REBORN);
}

static void count_revision(void *count, const orr_revision *revision)
{
    *(int *)count += strcmp(revision->component->name, "Account") == 0;
}

static void expect_world(const char *folder, uint32_t flags, uint64_t commits_in_journal)
{
    orr_db *db;
    orr_txn *txn;
    orr_recovery recovery = ORR_INIT(orr_recovery);
    uint64_t hash;
    int revisions = 0;
    EXPECT_OK(orr_open(folder, &ORR_INIT(orr_options, .flags = flags), &db));
    EXPECT_OK(orr_get_recovery(db, &recovery));
    EXPECT(recovery.tick == 3 && recovery.sequence == 4 && !recovery.catalog_rebuilt);
    EXPECT_EQ(recovery.commits_replayed, commits_in_journal);
    register_schema(db, 2);
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    expect_samples(db, txn);
    expect_units(txn);
    expect_links_and_indexes(txn);
    orr_txn_rollback(txn);
    EXPECT_OK(orr_visit_revisions(db, count_revision, &revisions));
    EXPECT_EQ(revisions, 2);
    EXPECT_OK(orr_hash(db, &hash));
    EXPECT_MSG(hash == STORED_HASH, "the hash is 0x%llx", (unsigned long long)hash);
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}

static void expect_world_in_each_mode(const char *folder)
{
    expect_world(folder, ORR_OPEN_READ_ONLY, 2);
    expect_world(folder, 0, 2);
    expect_world(folder, 0, 0);
}

static void copy_released(const char *released, const char *name)
{
    size_t size;
    uint8_t *bytes = test_file_load(released, &size);
    test_file_save(test_path(name), bytes, size);
    free(bytes);
}

START_TEST(the_first_releases_database_opens_to_the_same_values)
{
    EXPECT(mkdir(test_path("world"), 0700) == 0);
    copy_released(RELEASE_FOLDER "/format-1/data.mdb", "world/data.mdb");
    copy_released(RELEASE_FOLDER "/format-1/catalog.sqlite", "world/catalog.sqlite");
    expect_world_in_each_mode(test_path("world"));
}
END_TEST

START_TEST(this_build_stores_and_recovers_the_same_values)
{
    const char *folder = test_path("world");
    EXPECT(test_child_wait(test_child_start(write_world, (void *)folder)));
    expect_world_in_each_mode(folder);
}
END_TEST

void test_register(void)
{
    test_add(the_first_releases_database_opens_to_the_same_values);
    test_add(this_build_stores_and_recovers_the_same_values);
}
