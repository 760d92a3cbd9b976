/* Registering schema records. The catalog takes a generation first, and LMDB then switches to it in
 * one checkpoint, so a crash between the two leaves only an orphan in the catalog. */
#include "engine/database.h"
#include "storage/migrate.h"

static orr_status wait_until_stored(const orr_core *core)
{
    return core->store != NULL ? orr_store_wait(core->store, ORR_EVERYTHING) : ORR_OK;
}

/* With exclusive access. */
static orr_status extend_state(orr_core *core, const orr_plan *plan)
{
    orr_world *world = &core->state->world;
    orr_status status = orr_state_add_components(core->state, plan->next);
    if (status == ORR_OK) {
        world->schema = plan->next;
        status = core->store != NULL ? orr_core_checkpoint(core, false, NULL) : ORR_OK;
    }
    if (status != ORR_OK) {
        world->schema = plan->current;
        orr_state_prune_components(core->state);
    }
    return status;
}

static orr_status add_records(orr_db *db, const orr_plan *plan)
{
    orr_core *core = &db->core;
    orr_turn turn;
    ORR_TRY(orr_db_keep_schema(db, plan->next));
    ORR_TRY(orr_catalog_append(db->catalog, plan->current, plan->next));
    ORR_TRY(orr_core_enter(core, &turn));
    const orr_status status = extend_state(core, plan);
    orr_core_leave(core, &turn);
    ORR_TRY(status);
    ORR_TRY(wait_until_stored(core));
    db->schema = plan->next;
    return ORR_OK;
}

/* Fills `state` and makes it durable. This is the one wait for the disk under exclusive access: a
 * commit in between would belong to neither world, and a disk that is too full for the new world
 * must leave the old one in use. */
static orr_status build_and_store(orr_db *db, const orr_plan *plan, orr_state *state)
{
    orr_core *core = &db->core;
    ORR_TRY(orr_migration_copy(plan, &core->state->world, &state->world));
    ORR_TRY(orr_db_derive(db, state));
    ORR_TRY(orr_migration_check_keys(&state->world));
    ORR_TRY(orr_db_keep_schema(db, plan->next));
    ORR_TRY(orr_catalog_append(db->catalog, plan->current, plan->next));
    if (core->store != NULL) {
        ORR_TRY(orr_core_save(core, &state->world, false, NULL));
    }
    return wait_until_stored(core);
}

/* With exclusive access. */
static orr_status migrate(orr_db *db, const orr_plan *plan)
{
    orr_core *core = &db->core;
    orr_state *state;
    ORR_TRY(orr_db_check_replaceable(db, "migrate"));
    ORR_TRY(orr_migration_review(plan, &core->state->world));
    ORR_TRY(
        orr_state_create(&db->heap, plan->next, db->options.vector_path, db->core.pool, &state));
    const orr_status status = build_and_store(db, plan, state);
    if (status != ORR_OK) {
        orr_state_destroy(state);
        return status;
    }
    orr_db_install(db, state, core->sequence, (orr_timeline){core->tick, core->resume_tick});
    return ORR_OK;
}

static orr_status carry_out(orr_db *db, const orr_plan *plan)
{
    orr_core *core = &db->core;
    const bool changes = plan->kind != ORR_PLAN_NOTHING && !(plan->desc.flags & ORR_SCHEMA_DRY_RUN);
    if (changes) {
        ORR_TRY(orr_core_check_writable(core));
    }
    if (plan->kind != ORR_PLAN_MIGRATION) {
        ORR_TRY(orr_plan_review(plan, NULL, 0));
        return changes ? add_records(db, plan) : ORR_OK;
    }
    orr_turn turn;
    ORR_TRY(orr_core_enter(core, &turn));
    const orr_status status =
        changes ? migrate(db, plan) : orr_migration_review(plan, &core->state->world);
    orr_core_leave(core, &turn);
    return status;
}

orr_status orr_register(orr_db *db, const orr_schema_desc *schema)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(schema);
    ORR_TRY(orr_gate_refuse_iterating(&db->core.gate));
    pthread_mutex_lock(&db->schema_mutex);
    orr_plan plan;
    orr_status status = orr_plan_make(&db->heap, orr_db_schema(db), schema, &plan);
    if (status == ORR_OK) {
        orr_callback_scope scope = {.heap = &db->heap, .name = "a callback of orr_register()"};
        orr_callback_enter(&scope);
        status = carry_out(db, &plan);
        orr_callback_leave(&scope);
        if (status == ORR_OK) {
            orr_plan_give_ids(&plan);
        }
        orr_plan_free(&plan);
    }
    pthread_mutex_unlock(&db->schema_mutex);
    return status;
}
