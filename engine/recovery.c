/* Making a state from what a store holds: on opening, and on refreshing a read-only database. */
#include "engine/database.h"
#include "txn/state/journal.h"

#include <inttypes.h>

typedef struct loader {
    orr_db *db;
    orr_recovered *out;
    orr_image_reader image;
    orr_applier applier;
    orr_write_set set;
} loader;

static orr_status take_block(void *context, uint64_t key, const void *bytes, size_t size)
{
    loader *load = context;
    return ORR_VEC_APPEND(&load->db->heap, &load->image.blocks, (orr_block){key, bytes, size});
}

/* A refresh that finds the same schema keeps the one it has, so that memory levels off. */
static orr_status load_schema(loader *load, const orr_schema **kept)
{
    orr_db *db = load->db;
    const orr_schema *read;
    ORR_TRY(load->image.blocks.count > 0 ? orr_image_load_schema(&db->heap, &load->image, &read)
                                         : orr_schema_initial(&db->heap, &read));
    orr_status status = ORR_OK;
    *kept = orr_db_schema(db);
    if (*kept == NULL || (*kept)->generation != read->generation) {
        *kept = read;
        status = orr_db_keep_schema(db, read);
    }
    orr_schema_release(read);
    return status;
}

static orr_status load_image(void *context)
{
    loader *load = context;
    orr_db *db = load->db;
    const orr_schema *schema;
    ORR_TRY(load_schema(load, &schema));
    ORR_TRY(orr_state_create(&db->heap, schema, db->options.vector_path, db->core.pool,
                             &load->out->state));
    if (load->image.blocks.count == 0) {
        load->image.head.closed = 1;
        return ORR_OK;
    }
    ORR_TRY(orr_image_load_world(&load->image, &load->out->state->world));
    load->out->time = load->image.head.time;
    return ORR_OK;
}

static orr_status replay(void *context, uint64_t sequence, const void *bytes, size_t size)
{
    loader *load = context;
    uint64_t tick;
    const orr_status status =
        orr_journal_replay(&load->applier, load->out->state, &load->set, bytes, size, &tick);
    if (status != ORR_OK) {
        return ORR_FAIL(status, "recovering commit %" PRIu64 ": %s", sequence, orr_error_message());
    }
    load->out->time.resume_tick = tick + 1;
    load->out->report.commits_replayed++;
    return ORR_OK;
}

orr_status orr_db_derive(orr_db *db, orr_state *state)
{
    orr_transform_pass pass = {0};
    orr_fence_stats unused = {0};
    ORR_TRY(orr_world_link(&state->world));
    const orr_status status = orr_transform_run(&pass, state, db->core.pool, &unused);
    orr_transform_pass_free(&pass);
    ORR_TRY(status);
    return orr_state_build_indexes(state);
}

static orr_status recover(loader *load)
{
    orr_db *db = load->db;
    orr_recovered *out = load->out;
    const orr_store_visitor visitor = {take_block, load_image, replay, load};
    orr_store_extent extent = {0};
    ORR_TRY(db->core.store != NULL ? orr_store_read(db->core.store, &visitor, &extent)
                                   : load_image(load));
    out->report.sequence = extent.last_sequence;
    out->report.was_clean = load->image.head.closed && out->report.commits_replayed == 0;
    out->report.in_place_tick = out->time.tick;
    if (!out->report.was_clean) {
        out->time.tick = ORR_MAX(out->time.tick, out->time.resume_tick);
    }
    out->report.tick = out->time.tick;
    orr_world *world = &out->state->world;
    ORR_TRY(orr_ids_reclaim(world->heap, &world->allocator, &world->slots));
    return orr_db_derive(db, out->state);
}

orr_status orr_db_recover(orr_db *db, orr_recovered *recovered)
{
    *recovered = (orr_recovered){.report = ORR_INIT(orr_recovery)};
    loader load = {.db = db, .out = recovered, .set = {.heap = &db->heap}};
    const orr_status status = recover(&load);
    ORR_VEC_FREE(&load.image.blocks);
    orr_applier_free(&load.applier);
    orr_write_set_free(&load.set);
    if (status != ORR_OK) {
        orr_state_destroy(recovered->state);
    }
    return status;
}

/* With NULL, it only tells whether a state could be swapped in. */
static orr_status swap_in(orr_db *db, const orr_recovered *recovered)
{
    orr_turn turn;
    ORR_TRY(orr_core_enter(&db->core, &turn));
    const orr_status status = orr_db_check_replaceable(db, "refresh");
    if (status == ORR_OK && recovered != NULL) {
        orr_db_install(db, recovered->state, recovered->report.sequence, recovered->time);
        db->recovery = recovered->report;
    }
    orr_core_leave(&db->core, &turn);
    return status;
}

static orr_status refresh(orr_db *db)
{
    ORR_TRY(swap_in(db, NULL));
    if (!db->is_behind && !orr_store_changed(db->core.store)) {
        return ORR_OK;
    }
    orr_recovered recovered;
    db->is_behind = true;
    ORR_TRY(orr_db_recover(db, &recovered));
    const orr_status status = swap_in(db, &recovered);
    db->is_behind = status != ORR_OK;
    if (status != ORR_OK) {
        orr_state_destroy(recovered.state);
    }
    return status;
}

orr_status orr_refresh(orr_db *db)
{
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_gate_refuse_iterating(&db->core.gate));
    pthread_mutex_lock(&db->schema_mutex);
    const orr_status status = db->core.read_only ? refresh(db) : ORR_OK;
    pthread_mutex_unlock(&db->schema_mutex);
    return status;
}
