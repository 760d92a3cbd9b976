/* Registering schema records. The catalog takes a generation first, and one record of the log
 * then switches to it, so a crash between the two leaves only an orphan in the catalog. */
#include "engine/database.h"
#include "storage/migrate.h"
#include "txn/state/logging.h"

/* With exclusive access. */
static orr_status extend_state(orr_db *db, const orr_plan *plan)
{
    orr_world *world = &db->versions.state->world;
    orr_status status = orr_state_add_components(db->versions.state, plan->next);
    if (status == ORR_OK) {
        status = orr_log_schema(&db->durability, world, plan->next, db->versions.tick);
    }
    if (status == ORR_OK) {
        orr_state_extend(db->versions.state, plan->next);
    } else {
        orr_state_prune_components(db->versions.state);
    }
    return status;
}

static orr_status add_records(orr_db *db, const orr_plan *plan)
{
    orr_gate_request request;
    ORR_TRY(orr_schemas_keep(&db->schemas, plan->next));
    ORR_TRY(orr_catalog_append(db->schemas.catalog, plan->current, plan->next));
    ORR_TRY(orr_locks_enter(&db->locks, &request));
    const orr_status status = extend_state(db, plan);
    orr_locks_leave(&db->locks, &request);
    ORR_TRY(status);
    ORR_TRY(orr_durability_wait(&db->durability, ORR_EVERYTHING));
    db->versions.schema = plan->next;
    return ORR_OK;
}

static orr_status build_and_store(orr_db *db, const orr_plan *plan, orr_state *state)
{
    ORR_TRY(orr_migration_copy(plan, &db->versions.state->world, &state->world));
    if (state->config.may_be_fenced) {
        orr_migration_copy_fenced(plan, &db->versions.state->world, &state->world);
    }
    ORR_TRY(orr_state_derive(state));
    ORR_TRY(orr_state_keep_pasts_as(state, db->versions.state));
    ORR_TRY(orr_migration_check_keys(&state->world));
    return orr_db_store_migration(db, state, db->versions.tick);
}

/* With exclusive access. */
static orr_status migrate(orr_db *db, const orr_plan *plan)
{
    orr_state *state;
    ORR_TRY(orr_db_check_replaceable(db, "migrate"));
    ORR_TRY(orr_migration_review(plan, &db->versions.state->world));
    ORR_TRY(orr_state_create(&db->versions.state->config, plan->next, &state));
    const orr_status status = build_and_store(db, plan, state);
    if (status != ORR_OK) {
        orr_state_destroy(state);
        return status;
    }
    orr_db_install(db, state);
    return ORR_OK;
}

static orr_status carry_out(orr_db *db, const orr_plan *plan)
{
    const bool changes = plan->kind != ORR_PLAN_NOTHING && !(plan->desc.flags & ORR_SCHEMA_DRY_RUN);
    if (changes) {
        ORR_TRY(orr_durability_check_writable(&db->durability));
    }
    if (plan->kind != ORR_PLAN_MIGRATION) {
        ORR_TRY(orr_plan_review(plan, NULL, 0));
        return changes ? add_records(db, plan) : ORR_OK;
    }
    orr_gate_request request;
    ORR_TRY(orr_locks_enter(&db->locks, &request));
    const orr_status status =
        changes ? migrate(db, plan) : orr_migration_review(plan, &db->versions.state->world);
    orr_locks_leave(&db->locks, &request);
    return status;
}

orr_status orr_register(orr_db *db, const orr_schema_desc *schema)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(schema);
    ORR_TRY(orr_gate_refuse_iterating(&db->locks.gate));
    ORR_TRY(orr_schemas_lock(&db->schemas, &db->locks.gate));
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
    orr_schemas_unlock(&db->schemas);
    return status;
}
