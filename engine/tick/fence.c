/* The tick fence, and its pass over the indexes of in-place values. */
#include "base/cpu.h"
#include "base/sized.h"
#include "engine/database.h"

#include <inttypes.h>

static void report_tree(const orr_db *db, const orr_record *record, const orr_rtree_report *report,
                        orr_fence_stats *stats)
{
    const orr_logger *logger = &db->core.logger;
    stats->checked += report->checked;
    stats->escaped += report->escaped;
    if (stats->invalid == 0 && report->invalid > 0) {
        stats->invalid_entity = report->invalid_entities[0];
    }
    stats->invalid += report->invalid;
    for (size_t at = 0; report->newly_invalid && at < ORR_MIN(report->invalid, ORR_NAMED_INVALID);
         at++) {
        orr_log(logger, ORR_LOG_WARNING,
                "%s.%s of entity %" PRIu64 " is NaN, infinite or inverted, so no search finds it",
                record->name, record->spatial->name, report->invalid_entities[at]);
    }
    if (report->margin_too_small) {
        orr_log(logger, ORR_LOG_INFO,
                "most entities leave their fat box of %s.%s at every tick; a margin above %g, of "
                "several ticks' movement, would make the fence faster",
                record->name, record->spatial->name, record->spatial->margin);
    }
}

static orr_status maintain_component(orr_db *db, orr_component_data *component,
                                     orr_fence_stats *stats)
{
    const orr_state *state = db->core.state;
    const orr_record *record = component->record;
    orr_key_ranges *rows = &db->changed_rows;
    for (uint32_t at = 0; at < record->index_count; at++) {
        ORR_TRY(orr_component_rows(&db->heap, component, state->maintained, rows));
        ORR_TRY(orr_field_index_maintain(&component->indexes[at], rows));
    }
    const orr_spatial_index *index = state->trees[record->id];
    if (index == NULL || !orr_spatial_follows_fences(index)) {
        return ORR_OK;
    }
    orr_rtree_report report = {0};
    ORR_TRY(orr_spatial_index_rows(&db->heap, index, state->maintained, rows));
    ORR_TRY(orr_rtree_maintain(index->tree, rows->items, rows->count, &report));
    report_tree(db, record, &report, stats);
    return ORR_OK;
}

static orr_status maintain_indexes(orr_db *db, orr_fence_stats *stats)
{
    orr_state *state = db->core.state;
    for (orr_component id = 1; id < orr_world_schema(&state->world)->component_limit; id++) {
        orr_component_data *component = state->world.components[id];
        if (component != NULL && component->record->storage == ORR_SINGLE_VERSION) {
            ORR_TRY(maintain_component(db, component, stats));
        }
    }
    state->maintained = orr_world_stamp(&state->world);
    return ORR_OK;
}

static orr_status end_tick(orr_core *core, orr_fence_stats *stats)
{
    stats->tick = ++core->tick;
    const orr_status status =
        core->store != NULL ? orr_core_checkpoint(core, false, &stats->bytes_handed_off) : ORR_OK;
    if (status != ORR_OK) {
        core->tick--;
    }
    return status;
}

/* The seconds since `*clock`, which moves on to now. */
static double lap(double *clock)
{
    const double start = *clock;
    *clock = orr_now();
    return *clock - start;
}

static orr_status run_passes(orr_db *db, orr_fence_stats *stats, double *clock)
{
    orr_core *core = &db->core;
    ORR_TRY(orr_commands_play_queued(&db->commands, NULL));
    stats->playback_seconds = lap(clock);
    ORR_TRY(orr_transform_run(&db->transforms, core->state, core->pool, stats));
    stats->transform_seconds = lap(clock);
    ORR_TRY(maintain_indexes(db, stats));
    stats->index_seconds = lap(clock);
    ORR_TRY(orr_observers_update(&db->observers, core, &stats->interest_events));
    stats->interest_seconds = lap(clock);
    ORR_TRY(end_tick(core, stats));
    stats->commands = db->commands.played;
    stats->commands_skipped = db->commands.skipped;
    stats->commands_overwritten = db->commands.overwritten;
    db->commands.played = db->commands.skipped = db->commands.overwritten = 0;
    return ORR_OK;
}

orr_status orr_fence(orr_db *db, orr_fence_stats *stats)
{
    ORR_REQUIRE_DB(db);
    orr_core *core = &db->core;
    orr_fence_stats ours = ORR_INIT(orr_fence_stats);
    orr_turn turn;
    const double start = orr_now();
    ORR_TRY(orr_sized_check(stats, "orr_fence_stats"));
    ORR_TRY(orr_core_check_writable(core));
    ORR_TRY(orr_core_enter(core, &turn));
    double clock = orr_now();
    orr_status status = run_passes(db, &ours, &clock);
    orr_core_leave(core, &turn);
    ORR_TRY(status);
    if (core->store != NULL) {
        status = orr_store_wait_checkpoints(core->store, (uint64_t)db->options.max_lag);
    }
    ours.durability_seconds = lap(&clock);
    ours.seconds = clock - start;
    orr_latch_hold(&core->latch);
    db->last_fence = ours;
    orr_latch_unhold(&core->latch);
    ORR_TRY(status);
    return stats != NULL ? ORR_SIZED_WRITE(orr_fence_stats, stats, &ours) : ORR_OK;
}

orr_status orr_get_fence_stats(orr_db *db, orr_fence_stats *stats)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(stats);
    orr_latch_hold(&db->core.latch);
    const orr_fence_stats ours = db->last_fence;
    orr_latch_unhold(&db->core.latch);
    return ORR_SIZED_WRITE(orr_fence_stats, stats, &ours);
}

uint64_t orr_current_tick(orr_db *db)
{
    return db != NULL ? db->core.tick : 0;
}

orr_status orr_reindex(orr_db *db, orr_component component)
{
    orr_turn turn;
    orr_spatial_index *index;
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_core_enter(&db->core, &turn));
    orr_status status = orr_state_tree(db->core.state, component, &index);
    if (status == ORR_OK) {
        status = orr_spatial_index_rebuild(&db->heap, index);
        db->observers.epoch = 0;
    }
    orr_core_leave(&db->core, &turn);
    return status;
}
