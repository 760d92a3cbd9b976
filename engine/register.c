/* Registering schema records. */
#include "engine/database.h"
#include "schema/plan.h"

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
    ORR_TRY(orr_core_check_writable(core));
    ORR_TRY(orr_db_keep_schema(db, plan->next));
    ORR_TRY(orr_catalog_append(db->catalog, plan->current, plan->next));
    ORR_TRY(orr_core_enter(core, &turn));
    const orr_status status = extend_state(core, plan);
    orr_core_leave(core, &turn);
    ORR_TRY(status);
    db->schema = plan->next;
    return orr_wait_durable(db, ORR_EVERYTHING);
}

static orr_status carry_out(orr_db *db, const orr_plan *plan)
{
    if (plan->kind == ORR_PLAN_MIGRATION) {
        return ORR_FAIL(ORR_UNSUPPORTED, "these records need a migration");
    }
    ORR_TRY(orr_plan_review(plan, NULL, 0));
    if (plan->kind == ORR_PLAN_ADDITIVE && !(plan->desc.flags & ORR_SCHEMA_DRY_RUN)) {
        ORR_TRY(add_records(db, plan));
    }
    orr_plan_give_ids(plan);
    return ORR_OK;
}

orr_status orr_register(orr_db *db, const orr_schema_desc *schema)
{
    ORR_REQUIRE(db);
    ORR_REQUIRE(schema);
    ORR_TRY(orr_gate_refuse_iterating(&db->core.gate));
    pthread_mutex_lock(&db->schema_mutex);
    orr_plan plan;
    orr_status status = orr_plan_make(&db->heap, orr_db_schema(db), schema, &plan);
    if (status == ORR_OK) {
        status = carry_out(db, &plan);
        orr_plan_free(&plan);
    }
    pthread_mutex_unlock(&db->schema_mutex);
    return status;
}
