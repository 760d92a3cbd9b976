/* Schema records written in place, for tests that have no struct to describe. */
#ifndef ORR_TESTS_RECORDS_H
#define ORR_TESTS_RECORDS_H

#include <orrery/schema.h>

#define TEST_ARRAY_COUNT(type, ...) (sizeof((const type[]){__VA_ARGS__}) / sizeof(type))

/* FIELD("gold", ORR_I64, .index = ORR_INDEX_ORDERED) */
#define FIELD(field_name, ...)                                                                     \
    {                                                                                              \
        .struct_size = sizeof(orr_field_desc), .name = (field_name), .type = __VA_ARGS__           \
    }

/* RECORD("Wallet", .revision = 2, FIELDS(FIELD(...), FIELD(...))) */
#define RECORD(...)                                                                                \
    {                                                                                              \
        .struct_size = sizeof(orr_component_desc), .name = __VA_ARGS__                             \
    }
#define FIELDS(...)                                                                                \
    .fields = (const orr_field_desc[]){__VA_ARGS__},                                               \
    .field_count = TEST_ARRAY_COUNT(orr_field_desc, __VA_ARGS__)

/* SCHEMA(RECORDS(RECORD(...)), ARCHETYPES(ORR_ARCHETYPE(...))) points to an orr_schema_desc. */
#define SCHEMA(...) (&(orr_schema_desc){.struct_size = sizeof(orr_schema_desc), __VA_ARGS__})
#define RECORDS(...)                                                                               \
    .components = (const orr_component_desc[]){__VA_ARGS__},                                       \
    .component_count = TEST_ARRAY_COUNT(orr_component_desc, __VA_ARGS__)
#define ARCHETYPES(...)                                                                            \
    .archetypes = (const orr_archetype_desc[]){__VA_ARGS__},                                       \
    .archetype_count = TEST_ARRAY_COUNT(orr_archetype_desc, __VA_ARGS__)
#define SENDS(...)                                                                                 \
    .send_rules = (const orr_send_rule[]){__VA_ARGS__},                                            \
    .send_rule_count = TEST_ARRAY_COUNT(orr_send_rule, __VA_ARGS__)

/* A plan's steps, one a line: "Wallet.gold: drop the field, 3!" touches 3 entities and loses data.
 */
typedef struct test_steps {
    char text[4096];
} test_steps;

/* An orr_plan_fn whose context is a test_steps. */
void test_note_step(void *steps, const orr_plan_step *step);

/* An orr_revision_fn, likewise: "Wallet 2: gold gems*" is the live revision 2. */
void test_note_revision(void *steps, const orr_revision *revision);

#endif
