#include "schema/codec.h"
#include "tests/schema/fixture.h"

#include <stdio.h>

enum { WALLET = ORR_FIRST_OWN_COMPONENT, LABEL, TAG, ADDED };

#define GOLD FIELD("gold", ORR_I32)
#define GEMS FIELD("gems", ORR_I32)

static const orr_schema *small_schema(void)
{
    return evolve(initial_schema(),
                  SCHEMA(RECORDS(RECORD("Wallet", .revision = 2, FIELDS(GOLD, GEMS)),
                                 RECORD("Label", FIELDS(FIELD("text", ORR_STRING, .length = 8))),
                                 RECORD("Tag")),
                         ARCHETYPES(ORR_ARCHETYPE("Account", NULL, "Wallet"),
                                    ORR_ARCHETYPE("Shop", NULL, "Wallet", "Label"))));
}

#define BIT(component) ((uint64_t)1 << (component))

static const orr_population populations[] = {
    {{.components = {{BIT(WALLET)}}}, 1},
    {{.components = {{BIT(WALLET) | BIT(ORR_PARENT)}}}, 10},
    {{.components = {{BIT(WALLET) | BIT(TAG)}}}, 100}};

/* Plans and reviews against `schema`, and drops the plan. */
static orr_status review(const orr_schema *schema, orr_schema_desc *desc, test_steps *steps)
{
    orr_plan plan;
    desc->plan = steps != NULL ? test_note_step : NULL;
    desc->context = steps;
    ORR_TRY(orr_plan_make(&heap, schema, desc, &plan));
    const orr_status status = orr_plan_review(&plan, populations, ORR_COUNT_OF(populations));
    orr_plan_free(&plan);
    return status;
}

START_TEST(a_stored_record_changes_nothing_and_a_new_one_only_adds)
{
    const orr_schema *schema = small_schema();
    orr_component id = 0;
    orr_archetype archetype = 0;
    const orr_schema *same =
        evolve(orr_schema_retain(schema),
               SCHEMA(RECORDS(RECORD("Wallet", .revision = 2, .id = &id,
                                     FIELDS(GOLD, FIELD("gems", ORR_I32, .renamed_from = "gold"))),
                              RECORD("Parent", FIELDS(FIELD("entity", ORR_ENTITY)))),
                      ARCHETYPES(ORR_ARCHETYPE("Shop", &archetype, "Label", "Wallet"))));
    EXPECT(same == schema && id == WALLET && archetype == 2);
    orr_schema_release(same);

    orr_plan plan;
    EXPECT_OK(
        orr_plan_make(&heap, schema,
                      SCHEMA(RECORDS(RECORD("New", .id = &id)),
                             ARCHETYPES(ORR_ARCHETYPE("Thing", NULL, "New", "LocalTransform"))),
                      &plan));
    orr_plan_give_ids(&plan);
    EXPECT(plan.kind == ORR_PLAN_ADDITIVE && id == ADDED);
    EXPECT_EQ(plan.next->generation, schema->generation + 1);
    EXPECT(plan.next->components[WALLET] == schema->components[WALLET]);
    const orr_bitset child = {
        {BIT(ADDED) | BIT(ORR_LOCAL_TRANSFORM) | BIT(ORR_LOCAL_TO_WORLD) | BIT(ORR_PARENT)}};
    const orr_archetype_desc thing =
        orr_named_archetype_describe(orr_schema_archetype_of(plan.next, &child, 0));
    EXPECT(thing.component_count == 3 && strcmp(thing.components[2], "New") == 0);
    EXPECT(orr_schema_archetype_of(schema, &child, 0) == NULL);
    orr_plan_free(&plan);
    orr_schema_release(schema);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

#define WALLET_IS_REFUSED(words, ...)                                                              \
    EXPECT_REFUSED(review(schema, SCHEMA(RECORDS(RECORD("Wallet", __VA_ARGS__))), NULL),           \
                   ORR_SCHEMA, words)

START_TEST(a_change_needs_a_higher_revision)
{
    const orr_schema *schema = small_schema();
    WALLET_IS_REFUSED("stored at revision 2", FIELDS(GOLD, GEMS));
    WALLET_IS_REFUSED("Wallet.gems (drop", .revision = 2, FIELDS(GOLD));
    WALLET_IS_REFUSED("Wallet.gold (move", .revision = 2, FIELDS(GEMS, GOLD));
    WALLET_IS_REFUSED("Wallet.gems (widen", .revision = 2, FIELDS(GOLD, FIELD("gems", ORR_I64)));
    WALLET_IS_REFUSED("Wallet.gems (change the default", .revision = 2,
                      FIELDS(GOLD, FIELD("gems", ORR_I32, .default_value = &(int32_t){1})));
    WALLET_IS_REFUSED("Wallet.gems (change the index", .revision = 2,
                      FIELDS(GOLD, FIELD("gems", ORR_I32, .index = 1)));
    WALLET_IS_REFUSED("storage", .revision = 2, .storage = 1, FIELDS(GOLD, GEMS));
    EXPECT_REFUSED(review(schema, SCHEMA(RECORDS(RECORD("Parent", .revision = 2))), NULL),
                   ORR_SCHEMA, "built in");
    orr_schema_release(schema);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

#define IS_REFUSED(status, words, ...)                                                             \
    EXPECT_REFUSED(review(schema, SCHEMA(__VA_ARGS__), NULL), status, words)

START_TEST(names_and_members_are_checked_across_the_schema)
{
    const orr_schema *schema = small_schema();
    IS_REFUSED(ORR_INVALID, "the component Wallet", RECORDS(RECORD("WALLET")));
    IS_REFUSED(ORR_INVALID, "the archetype Shop", RECORDS(RECORD("Shop")));
    IS_REFUSED(ORR_INVALID, "A.B collides", RECORDS(RECORD("A.B"), RECORD("A_B")));
    IS_REFUSED(ORR_INVALID, "New collides", RECORDS(RECORD("New"), RECORD("New")));
    IS_REFUSED(ORR_INVALID, "listed twice", RECORDS(RECORD("Tag"), RECORD("Tag")));
    IS_REFUSED(ORR_INVALID, "component Tag", ARCHETYPES(ORR_ARCHETYPE("tag", NULL, "Tag")));
    IS_REFUSED(ORR_INVALID, "listed twice",
               ARCHETYPES(ORR_ARCHETYPE("Shop", NULL, "Tag"), ORR_ARCHETYPE("Shop", NULL, "Tag")));
    IS_REFUSED(ORR_NOT_FOUND, "lists Nope", ARCHETYPES(ORR_ARCHETYPE("A", NULL, "Nope")));
    IS_REFUSED(ORR_INVALID, "no name", ARCHETYPES(ORR_ARCHETYPE("A", NULL, NULL)));
    IS_REFUSED(ORR_INVALID, "Tag twice", ARCHETYPES(ORR_ARCHETYPE("A", NULL, "Tag", "Tag")));
    IS_REFUSED(ORR_INVALID, "Parent", ARCHETYPES(ORR_ARCHETYPE("A", NULL, "Parent")));
    IS_REFUSED(ORR_INVALID, "without", ARCHETYPES(ORR_ARCHETYPE("A", NULL, "LocalToWorld")));
    IS_REFUSED(ORR_NOT_FOUND, "lists Tag", .flags = ORR_SCHEMA_COMPLETE,
               ARCHETYPES(ORR_ARCHETYPE("A", NULL, "Tag")));
    IS_REFUSED(ORR_INVALID, "flags", .flags = 64);
    IS_REFUSED(ORR_INVALID, "NULL", .component_count = 1);
    IS_REFUSED(ORR_LIMIT, "at most", .archetype_count = SIZE_MAX);
    orr_schema_release(schema);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

START_TEST(a_plan_lists_every_step_and_loss_needs_consent)
{
    const orr_schema *schema = small_schema();
    orr_schema_desc *desc =
        SCHEMA(.flags = ORR_SCHEMA_COMPLETE,
               RECORDS(RECORD("Wallet", .revision = 5,
                              FIELDS(FIELD("at", ORR_VEC2F, .spatial = 1, .margin = 2),
                                     FIELD("coins", ORR_I16, .renamed_from = "gold", .index = 2))),
                       RECORD("Label", .revision = 2, .storage = ORR_TRANSIENT,
                              FIELDS(FIELD("text", ORR_STRING, .length = 9, .count = 2)))),
               ARCHETYPES(ORR_ARCHETYPE("Account", NULL, "Label", "LocalTransform")));
    test_steps steps = {0};
    EXPECT_REFUSED(review(schema, desc, &steps), ORR_WOULD_LOSE,
                   "Wallet.coins (narrow from i32 to i16), Wallet.gems (drop the field), Label");
    EXPECT(steps.text[0] == '\0');
    desc->flags |= ORR_SCHEMA_DRY_RUN;
    EXPECT_OK(review(schema, desc, &steps));
    ck_assert_str_eq(steps.text,
                     "Wallet: go from revision 2 to 5, 111\n"
                     "Wallet.at: add as vec2f, 111\n"
                     "Wallet.at: change the tree from none to dynamic, 111\n"
                     "Wallet.at: change the margin from 0 to 2, 111\n"
                     "Wallet.coins: rename from gold, 111\n"
                     "Wallet.coins: narrow from i32 to i16, 111!\n"
                     "Wallet.coins: change the index from none to unique, 111\n"
                     "Wallet.gems: drop the field, 111!\n"
                     "Label: go from revision 1 to 2, 0\n"
                     "Label: change the storage from versioned to transient, 0!\n"
                     "Label.text: widen from string(8) to string(9)[2], 0\n"
                     "Tag: drop the component, 100!\n"
                     "Account: add LocalTransform, 11\n"
                     "Account: add Label, 11\n"
                     "Account: remove Wallet, 11!\n"
                     "Account: pass over the entities that have further components, 100\n"
                     "Shop: drop the archetype's name, 0\n");
    desc->flags = ORR_SCHEMA_COMPLETE | ORR_SCHEMA_ALLOW_LOSS;
    EXPECT_OK(review(schema, desc, NULL));
    orr_schema_release(schema);
}
END_TEST

static uint64_t mapped(const orr_plan *plan, uint64_t before)
{
    return orr_plan_map(plan, &(orr_signature){.components = {{before}}}).components.words[0];
}

START_TEST(only_an_archetypes_own_entities_follow_it)
{
    const orr_schema *schema = small_schema();
    orr_plan plan;
    EXPECT_OK(orr_plan_make(
        &heap, schema,
        SCHEMA(.flags = ORR_SCHEMA_COMPLETE,
               RECORDS(RECORD("Wallet", .revision = 2, FIELDS(GOLD, GEMS)), RECORD("New")),
               ARCHETYPES(ORR_ARCHETYPE("Account", NULL, "Wallet", "New"))),
        &plan));
    EXPECT_EQ(plan.kind, ORR_PLAN_MIGRATION);
    EXPECT_EQ(mapped(&plan, BIT(WALLET)), BIT(WALLET) | BIT(ADDED));
    EXPECT_EQ(mapped(&plan, BIT(WALLET) | BIT(ORR_PARENT)),
              BIT(WALLET) | BIT(ADDED) | BIT(ORR_PARENT));
    EXPECT_EQ(mapped(&plan, BIT(WALLET) | BIT(LABEL)), BIT(WALLET));
    EXPECT_EQ(mapped(&plan, BIT(TAG)), 0);
    orr_plan_free(&plan);

    schema = evolve(schema, SCHEMA(ARCHETYPES(ORR_ARCHETYPE("Bank", NULL, "Wallet"),
                                              ORR_ARCHETYPE("Stall", NULL, "Wallet", "Label"))));
    IS_REFUSED(ORR_SCHEMA, "Account and Bank",
               ARCHETYPES(ORR_ARCHETYPE("Bank", NULL, "Wallet", "Tag")));
    IS_REFUSED(ORR_OK, NULL,
               ARCHETYPES(ORR_ARCHETYPE("Bank", NULL, "Wallet", "Tag"),
                          ORR_ARCHETYPE("Account", NULL, "Wallet", "Tag"),
                          ORR_ARCHETYPE("Stall", NULL, "Wallet", "Tag", "Label")));
    orr_schema_release(schema);
}
END_TEST

START_TEST(a_dropped_id_is_given_out_only_when_no_other_is_left)
{
    enum { OWN = ORR_MAX_COMPONENTS - 3, NAMED = ORR_MAX_NAMED_ARCHETYPES };
    static char names[OWN + NAMED][8];
    static orr_component_desc components[OWN];
    static orr_archetype_desc archetypes[NAMED];
    for (int at = 0; at < OWN + NAMED; at++) {
        snprintf(names[at], sizeof names[at], "n%d", at);
        if (at < OWN) {
            components[at] = (orr_component_desc)RECORD(names[at]);
        } else {
            archetypes[at - OWN] = ORR_INIT(orr_archetype_desc, .name = names[at]);
        }
    }
    orr_schema_desc *all = SCHEMA(.components = components, .component_count = OWN,
                                  .archetypes = archetypes, .archetype_count = NAMED);
    const orr_schema *schema = evolve(initial_schema(), all);
    IS_REFUSED(ORR_LIMIT, "1023 components", RECORDS(RECORD("New")));
    IS_REFUSED(ORR_LIMIT, "4095 named", ARCHETYPES(ORR_ARCHETYPE("New", NULL, "n0")));
    IS_REFUSED(ORR_WOULD_LOSE, " more; consent", .flags = ORR_SCHEMA_COMPLETE);
    schema = evolve(schema, SCHEMA(.flags = ORR_SCHEMA_COMPLETE, RECORDS(RECORD("n0"))));
    orr_component id;
    orr_archetype archetype;
    schema = evolve(schema, SCHEMA(RECORDS(RECORD("New", .id = &id)),
                                   ARCHETYPES(ORR_ARCHETYPE("Thing", &archetype, "n0"))));
    EXPECT(id == ORR_FIRST_OWN_COMPONENT + 1 && archetype == 1);
    orr_schema_release(schema);

    schema = evolve(small_schema(), SCHEMA(.flags = ORR_SCHEMA_COMPLETE));
    orr_schema_release(evolve(schema, SCHEMA(RECORDS(RECORD("Wallet", .id = &id)))));
    EXPECT_EQ(id, ADDED);
}
END_TEST

START_TEST(planning_without_memory_leaks_nothing)
{
    const orr_schema *schema = small_schema();
    const size_t held = allocator.live_bytes;
    orr_component id;
    orr_status status = ORR_NO_MEMORY;
    for (size_t nth = 1; status != ORR_OK; nth++) {
        fail_allocation(nth);
        status = review(schema,
                        SCHEMA(RECORDS(RECORD("Wallet", .revision = 3, FIELDS(GEMS, GOLD)),
                                       RECORD("Tag", .id = &id), RECORD("New")),
                               ARCHETYPES(ORR_ARCHETYPE("Account", NULL, "Wallet", "New"))),
                        NULL);
        EXPECT_EQ(status, allocator.failures == nth ? ORR_NO_MEMORY : ORR_OK);
        EXPECT_EQ(allocator.live_bytes, held);
    }
    orr_schema_release(schema);
}
END_TEST

static orr_bytes encoded(const orr_schema *schema)
{
    orr_bytes bytes = {0};
    EXPECT_OK(orr_schema_encode(&heap, schema, &bytes));
    orr_schema_release(schema);
    return bytes;
}

START_TEST(a_schema_survives_its_bytes)
{
    orr_bytes bytes = encoded(varied_schema());
    const orr_schema *schema = NULL;
    orr_status status = ORR_NO_MEMORY;
    for (size_t nth = 1; status == ORR_NO_MEMORY; nth++) {
        fail_allocation(nth);
        status = orr_schema_decode(&heap, bytes.items, bytes.count, NULL, &schema);
    }
    fail_allocation(0);
    EXPECT_OK(status);
    const orr_record *account = orr_schema_find_component(schema, "Account");
    const orr_record *body = orr_schema_find_component(schema, "Game.Body");
    EXPECT(schema->generation == 2 && account->revision == 3);
    EXPECT(memcmp(account->defaults, "full\0\0\0\0\0\0\0\0\0a\0bc", 17) == 0);
    EXPECT(strcmp(account->fields[0].renamed_from, "login") == 0);
    EXPECT(body->spatial->margin == 0.1 && body->spatial->space == 1 && body->category != NULL);
    EXPECT_EQ(orr_schema_find_archetype(schema, "Player")->component_count, 4);
    orr_bytes again = encoded(schema);
    EXPECT(again.count == bytes.count && memcmp(again.items, bytes.items, bytes.count) == 0);
    ORR_VEC_FREE(&again);
    ORR_VEC_FREE(&bytes);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

START_TEST(damaged_bytes_give_an_error_or_a_valid_schema)
{
    orr_bytes bytes = encoded(varied_schema());
    const orr_schema *schema = NULL;
    for (size_t size = 0; size < bytes.count; size++) {
        EXPECT_REFUSED(orr_schema_decode(&heap, bytes.items, size, NULL, &schema), ORR_CORRUPT,
                       "damaged");
    }
    for (size_t bit = 0; bit < 8 * bytes.count; bit++) {
        bytes.items[bit / 8] ^= (uint8_t)(1 << bit % 8);
        const orr_status status = orr_schema_decode(&heap, bytes.items, bytes.count, NULL, &schema);
        EXPECT(status == ORR_OK || status == ORR_CORRUPT);
        orr_schema_release(status == ORR_OK ? schema : NULL);
        bytes.items[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    ORR_VEC_FREE(&bytes);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

void test_register(void)
{
    test_add(a_stored_record_changes_nothing_and_a_new_one_only_adds);
    test_add(a_change_needs_a_higher_revision);
    test_add(names_and_members_are_checked_across_the_schema);
    test_add(a_plan_lists_every_step_and_loss_needs_consent);
    test_add(only_an_archetypes_own_entities_follow_it);
    test_add(a_dropped_id_is_given_out_only_when_no_other_is_left);
    test_add(planning_without_memory_leaks_nothing);
    test_add(a_schema_survives_its_bytes);
    test_add(damaged_bytes_give_an_error_or_a_valid_schema);
}
