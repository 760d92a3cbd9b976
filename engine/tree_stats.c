/* The public calls that read a whole tree. */
#include "base/sized.h"
#include "engine/database.h"
#include "spatial/tree/survey.h"

/* A visit that passes over most nodes ends sooner than the rest could be copied. */
#define VISIT_GRACE_SECONDS 1e-3

/* With the latch shared. A fence may be writing the tree, and this waits until it has. */
static orr_status find_tree(orr_db *db, orr_component component, orr_spatial_index **index)
{
    ORR_TRY(orr_state_tree(db->versions.state, component, index));
    orr_pending_await(&db->locks.pending, component);
    return ORR_OK;
}

/* With the latch shared. It finds the tree anew for each step, since a migration replaces it. */
static orr_status survey_tree(orr_db *db, orr_component component, orr_tree_stats *stats)
{
    orr_tree_survey survey = {0};
    for (;;) {
        orr_spatial_index *index;
        ORR_TRY(find_tree(db, component, &index));
        if (!orr_survey_step(&survey, index->tree)) {
            orr_survey_report(&survey, index->tree, stats);
            stats->memory_bytes += orr_survey_memory(orr_spatial_twin(index)->tree);
            return ORR_OK;
        }
        if (orr_latch_is_awaited(&db->locks.latch)) {
            orr_latch_yield(&db->locks.latch);
        }
    }
}

orr_status orr_get_tree_stats(orr_db *db, orr_component component, orr_tree_stats *stats)
{
    orr_tree_stats ours = ORR_INIT(orr_tree_stats);
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(stats);
    orr_latch_share(&db->locks.latch);
    const orr_status status = survey_tree(db, component, &ours);
    orr_latch_unshare(&db->locks.latch);
    ORR_TRY(status);
    return ORR_SIZED_WRITE(orr_tree_stats, stats, &ours);
}

typedef struct visit {
    const orr_latch *latch;
    double awaited_since;
} visit;

static bool is_overdue(void *context)
{
    visit *self = context;
    return orr_latch_is_awaited(self->latch) &&
           orr_grace_is_over(&self->awaited_since, VISIT_GRACE_SECONDS);
}

orr_status orr_visit_tree(orr_db *db, orr_component component, orr_node_fn *callback, void *context)
{
    orr_spatial_index *index;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(callback);
    visit self = {.latch = &db->locks.latch};
    orr_tree_tour tour = {callback, context, is_overdue, &self, .heap = &db->heap};
    orr_callback_scope scope = {.heap = &db->heap, .name = "the callback of orr_visit_tree()"};
    orr_callback_enter(&scope);
    orr_latch_share(&db->locks.latch);
    const orr_status status = find_tree(db, component, &index);
    if (status == ORR_OK) {
        orr_tour_begin(&tour, index->tree);
    }
    orr_latch_unshare(&db->locks.latch);
    orr_tour_end(&tour);
    orr_callback_leave(&scope);
    return status;
}
