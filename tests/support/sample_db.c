#include "tests/support/sample_db.h"

#include "tests/support/records.h"

#define PLAIN_AT FIELD("at", ORR_VEC2F)
#define MOVING_AT                                                                                  \
    FIELD("at", ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 2, .category = "category")
#define FIXED_AT FIELD("at", ORR_VEC2F, .spatial = ORR_SPATIAL_STATIC, .category = "category")
#define AMOUNT(kind) FIELD("amount", ORR_I32, .index = (kind))
#define CATEGORY FIELD("category", ORR_U32)

static void register_schema(orr_db *db)
{
    const orr_schema_desc *schema = SCHEMA(
        RECORDS(RECORD("Purse", FIELDS(PLAIN_AT, AMOUNT(ORR_INDEX_ORDERED), CATEGORY)),
                RECORD("Account", FIELDS(PLAIN_AT, AMOUNT(ORR_INDEX_UNIQUE), CATEGORY)),
                RECORD("Spot", FIELDS(MOVING_AT, AMOUNT(0), CATEGORY)),
                RECORD("Site", FIELDS(FIXED_AT, AMOUNT(0), CATEGORY)),
                RECORD("Cargo",
                       FIELDS(PLAIN_AT, AMOUNT(0), CATEGORY, FIELD("hold", ORR_U8, .count = 1000))),
                RECORD("Flag"),
                RECORD("Body", .storage = ORR_SINGLE_VERSION,
                       FIELDS(MOVING_AT, AMOUNT(ORR_INDEX_ORDERED), CATEGORY)),
                RECORD("Mood", .storage = ORR_TRANSIENT, FIELDS(PLAIN_AT, AMOUNT(0), CATEGORY))),
        ARCHETYPES(ORR_ARCHETYPE("Trader", NULL, "Purse", "Spot"),
                   ORR_ARCHETYPE("Walker", NULL, "Body", "Mood"),
                   ORR_ARCHETYPE("Hauler", NULL, "Purse", "Site", "Cargo", "Body"),
                   ORR_ARCHETYPE("Player", NULL, "Account")));
    EXPECT_OK(orr_register(db, schema));
    for (size_t at = 0; at < schema->component_count; at++) {
        orr_component id;
        EXPECT_OK(orr_component_find(db, schema->components[at].name, &id));
        EXPECT_EQ(id, PURSE + at);
    }
}

orr_db *sample_open(const char *path, const orr_options *options)
{
    orr_options ours = options != NULL ? *options : ORR_INIT(orr_options);
    orr_db *db;
    ours.flags |= ours.flags & ORR_OPEN_READ_ONLY ? 0 : ORR_OPEN_CREATE;
    EXPECT_OK(orr_open(path, &ours, &db));
    register_schema(db);
    return db;
}

size_t sample_size(orr_component component)
{
    return component == FLAG ? 0 : component == CARGO ? sizeof(sample_cargo) : sizeof(sample_value);
}

orr_txn *sample_begin(orr_db *db, uint32_t flags)
{
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = flags), &txn));
    return txn;
}

void sample_commit(orr_txn *txn)
{
    EXPECT_OK(orr_txn_commit(txn, NULL));
}

sample_value sample_value_of(int32_t amount)
{
    return (sample_value){{(float)amount, 0}, amount, 1};
}

int32_t sample_get(orr_txn *txn, orr_entity entity, orr_component component)
{
    sample_cargo cargo;
    EXPECT_OK(orr_get(txn, entity, component, &cargo, sample_size(component)));
    return cargo.value.amount;
}

void sample_set(orr_txn *txn, orr_entity entity, orr_component component, int32_t amount)
{
    const sample_cargo cargo = {.value = sample_value_of(amount)};
    EXPECT_OK(orr_set(txn, entity, component, &cargo, sample_size(component)));
}

orr_entity sample_spawn(orr_txn *txn, orr_archetype archetype, int32_t amount)
{
    orr_entity entity;
    orr_component components[SAMPLE_COMPONENT_END];
    size_t count;
    EXPECT_OK(orr_spawn(txn, archetype, &entity));
    EXPECT_OK(orr_components_of(txn, entity, components, SAMPLE_COMPONENT_END, &count));
    for (size_t at = 0; at < count; at++) {
        if (components[at] != CARGO) {
            sample_set(txn, entity, components[at], amount);
        }
    }
    return entity;
}

int32_t sample_get_now(orr_db *db, orr_entity entity, orr_component component)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    const int32_t amount = sample_get(txn, entity, component);
    sample_commit(txn);
    return amount;
}

void sample_set_now(orr_db *db, orr_entity entity, orr_component component, int32_t amount)
{
    orr_txn *txn = sample_begin(db, 0);
    sample_set(txn, entity, component, amount);
    sample_commit(txn);
}

orr_entity sample_spawn_now(orr_db *db, orr_archetype archetype, int32_t amount)
{
    orr_txn *txn = sample_begin(db, 0);
    const orr_entity entity = sample_spawn(txn, archetype, amount);
    sample_commit(txn);
    return entity;
}

void sample_destroy_now(orr_db *db, orr_entity entity)
{
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_destroy(txn, entity, 0));
    sample_commit(txn);
}

bool sample_is_alive(orr_txn *txn, orr_entity entity)
{
    const orr_status status = orr_components_of(txn, entity, NULL, 0, NULL);
    EXPECT_MSG(status == ORR_OK || status == ORR_NO_ENTITY, "%s", orr_error_message());
    return status == ORR_OK;
}

orr_entity sample_holder_of(orr_txn *txn, orr_component component, int32_t amount)
{
    orr_entity entity;
    EXPECT_OK(orr_find(txn, component, "amount", &amount, sizeof amount, &entity));
    return entity;
}

orr_query *sample_query(orr_db *db, orr_component component, uint32_t flags)
{
    const orr_term term = {component, flags};
    orr_query *query;
    EXPECT_OK(
        orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1), &query));
    return query;
}

int64_t sample_total(orr_query *query, orr_txn *txn)
{
    orr_batch *batch;
    int64_t total = 0;
    EXPECT_OK(orr_batch_open(query, txn, &batch));
    while (orr_batch_next(batch)) {
        const sample_value *values = orr_batch_read(batch, 0);
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            total += values[row].amount;
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    return total;
}

size_t sample_count_between(orr_txn *txn, orr_component component, double low, double high)
{
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(orr_search_box(txn, component, (double[]){low, -1e9}, (double[]){high, 1e9},
                             &ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY), &results));
    const size_t total = results.total;
    orr_results_free(&results);
    return total;
}

uint64_t sample_row_order(orr_db *db)
{
    orr_query *everything = sample_query(db, FLAG, ORR_OPTIONAL);
    orr_batch *batch;
    uint64_t hash = 0;
    EXPECT_OK(orr_batch_open(everything, NULL, &batch));
    while (orr_batch_next(batch)) {
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            hash = test_random(&(test_rng){hash ^ orr_batch_entities(batch)[row]});
        }
    }
    orr_query_destroy(everything);
    return hash;
}

void sample_close(orr_db *db)
{
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}
