/* What the schema suites share: a heap that counts, and schemas made through plans. */
#ifndef ORR_TESTS_SCHEMA_FIXTURE_H
#define ORR_TESTS_SCHEMA_FIXTURE_H

#include "schema/plan.h"
#include "tests/support/allocator.h"
#include "tests/support/records.h"
#include "tests/support/test.h"

static test_allocator allocator;
static orr_heap heap = TEST_HEAP(&allocator);

#define DESC(...) (&(orr_component_desc)RECORD(__VA_ARGS__))

static inline const orr_record *record_of(const orr_component_desc *desc)
{
    const orr_record *record = NULL;
    EXPECT_OK(orr_record_make(&heap, desc, ORR_FIRST_OWN_COMPONENT, &record));
    return record;
}

static inline const orr_schema *initial_schema(void)
{
    const orr_schema *schema = NULL;
    EXPECT_OK(orr_schema_initial(&heap, &schema));
    return schema;
}

/* Takes over the reference to `schema`. */
static inline const orr_schema *evolve(const orr_schema *schema, const orr_schema_desc *desc)
{
    orr_plan plan;
    EXPECT_OK(orr_plan_make(&heap, schema, desc, &plan));
    const orr_schema *next = orr_schema_retain(plan.next);
    orr_plan_give_ids(&plan);
    orr_plan_free(&plan);
    orr_schema_release(schema);
    return next;
}

/* Generation 2, with a little of everything that a record can say. */
static inline const orr_schema *varied_schema(void)
{
    return evolve(
        initial_schema(),
        SCHEMA(RECORDS(
                   RECORD("Account", .revision = 3,
                          FIELDS(FIELD("name", ORR_STRING, .length = 4, .default_value = "full",
                                       .index = ORR_INDEX_UNIQUE, .renamed_from = "login"),
                                 FIELD("motto", ORR_STRING, .length = 9),
                                 FIELD("tags", ORR_STRING, .length = 2, .count = 2,
                                       .default_value = "a\0bc"),
                                 FIELD("gold", ORR_I64, .default_value = &(int64_t){-5}))),
                   RECORD("Game.Body", .storage = ORR_SINGLE_VERSION,
                          FIELDS(FIELD("box", ORR_AABB3D, .spatial = ORR_SPATIAL_DYNAMIC,
                                       .space = ORR_SPACE_LOCAL, .margin = 0.1, .category = "team"),
                                 FIELD("team", ORR_U32))),
                   RECORD("Frozen", .storage = ORR_TRANSIENT)),
               ARCHETYPES(ORR_ARCHETYPE("Player", NULL, "Account", "Game.Body", "LocalTransform")),
               SENDS(ORR_SEND("Account"),
                     ORR_SEND("Account", .field = "gold", .to = ORR_SEND_OWNER),
                     ORR_SEND("LocalTransform", .step = 0.01))));
}

/* Makes the `nth` allocation from now fail, or none for 0. */
static inline void fail_allocation(size_t nth)
{
    allocator.fail_at = nth > 0 ? allocator.calls + nth : 0;
}

#endif
