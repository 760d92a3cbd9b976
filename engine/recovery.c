#include "engine/recovery.h"

#include "engine/tick/transform.h"
#include "txn/state/journal.h"

#include <inttypes.h>

typedef struct loader {
    const orr_durability *durability;
    orr_schemas *schemas;
    const orr_schema *schema;
    uint32_t vector_path;
    orr_recovered *out;
    orr_image_reader image;
    orr_applier applier;
    orr_write_set set;
} loader;

/* The blocks are only listed here: the schema among them says how to read the rest. */
static orr_status take_block(void *context, uint64_t key, const void *bytes, size_t size)
{
    loader *load = context;
    return ORR_VEC_APPEND(load->durability->heap, &load->image.blocks,
                          (orr_block){key, bytes, size});
}

static orr_status load_image(void *context)
{
    loader *load = context;
    orr_heap *heap = load->durability->heap;
    const bool is_new = load->image.blocks.count == 0;
    const orr_schema *stored;
    ORR_TRY(is_new ? orr_schema_initial(heap, &stored)
                   : orr_image_load_schema(heap, &load->image, &stored));
    /* A refresh that finds the same schema keeps the one it has, so that memory levels off. */
    orr_status status = ORR_OK;
    if (load->schema == NULL || load->schema->generation != stored->generation) {
        load->schema = stored;
        status = orr_schemas_keep(load->schemas, stored);
    }
    orr_schema_release(stored);
    ORR_TRY(status);

    ORR_TRY(orr_state_create(heap, load->schema, load->vector_path, load->durability->pool,
                             &load->out->state));
    if (is_new) {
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

orr_status orr_state_derive(orr_state *state)
{
    orr_transform_pass pass = {0};
    orr_fence_stats unused = {0};
    /* Matrices follow the links, and trees in local space follow the matrices. */
    ORR_TRY(orr_world_link(&state->world));
    const orr_status status = orr_transform_run(&pass, state, state->pool, &unused);
    orr_transform_pass_free(&pass);
    ORR_TRY(status);
    return orr_state_build_indexes(state);
}

static orr_status recover(loader *load)
{
    orr_store *store = load->durability->store;
    orr_recovered *out = load->out;

    /* The checkpoint and the journal come from one read of the store, so they belong together even
     * while another process is writing. */
    const orr_store_visitor visitor = {take_block, load_image, replay, load};
    orr_store_extent extent = {0};
    ORR_TRY(store != NULL ? orr_store_read(store, &visitor, &extent) : load_image(load));
    out->report.sequence = extent.last_sequence;
    out->report.was_clean = load->image.head.closed && out->report.commits_replayed == 0;
    out->report.in_place_tick = out->time.tick;

    /* After a crash, the tick of the last commit is not run again: its work is stored. */
    if (!out->report.was_clean) {
        out->time.tick = ORR_MAX(out->time.tick, out->time.resume_tick);
    }
    out->report.tick = out->time.tick;

    /* Only after the last commit is it known which slots are neither alive nor free. */
    orr_world *world = &out->state->world;
    ORR_TRY(orr_ids_reclaim(world->heap, &world->allocator, &world->slots));

    /* Once, from the finished rows, which is faster than keeping indexes up through the replay. */
    return orr_state_derive(out->state);
}

orr_status orr_recover(const orr_durability *durability, orr_schemas *schemas,
                       const orr_schema *live, uint32_t vector_path, orr_recovered *recovered)
{
    *recovered = (orr_recovered){.report = ORR_INIT(orr_recovery)};
    loader load = {durability, schemas, live, vector_path, recovered, .set.heap = durability->heap};
    const orr_status status = recover(&load);
    ORR_VEC_FREE(&load.image.blocks);
    orr_applier_free(&load.applier);
    orr_write_set_free(&load.set);
    if (status != ORR_OK) {
        orr_state_destroy(recovered->state);
    }
    return status;
}
