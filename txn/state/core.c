#include "txn/state/core.h"

#include "txn/patch.h"
#include "txn/state/overlay.h"

void orr_core_init(orr_core *core, orr_heap *heap, uint64_t history_limit)
{
    core->heap = core->overlay.heap = heap;
    orr_gate_init(&core->gate);
    orr_latch_init(&core->latch);
    orr_history_init(&core->history, heap, history_limit);
}

void orr_core_free(orr_core *core)
{
    for (size_t at = 0; at < core->transactions.count; at++) {
        orr_txn_free(core->transactions.items[at]);
    }
    ORR_VEC_FREE(&core->transactions);
    orr_tickets_free(&core->tickets);
    orr_applier_free(&core->applier);
    orr_write_set_free(&core->overlay);
    orr_patches_free(&core->overlay_patches);
    orr_history_free(&core->history);
    orr_state_destroy(core->state);
    orr_latch_free(&core->latch);
    orr_gate_free(&core->gate);
}

void orr_core_install(orr_core *core, orr_state *state, uint64_t sequence, orr_timeline time)
{
    orr_history_trim(&core->history, sequence);
    orr_state_destroy(core->state);
    core->state = state;
    core->epoch++;
    core->sequence = core->merged = sequence;
    core->tick = time.tick;
    core->resume_tick = time.resume_tick;
}

orr_status orr_core_check_writable(const orr_core *core)
{
    if (core->read_only) {
        return ORR_FAIL(ORR_READ_ONLY, "the database is open read-only");
    }
    return core->store != NULL ? orr_store_health(core->store) : ORR_OK;
}

static orr_status lock_and_merge(orr_core *core, orr_turn *turn)
{
    orr_latch_lock(&core->latch);
    const orr_status status = orr_overlay_merge(core);
    if (status != ORR_OK) {
        orr_core_leave(core, turn);
    }
    return status;
}

orr_status orr_core_enter(orr_core *core, orr_turn *turn)
{
    ORR_TRY(orr_gate_enter(&core->gate, turn, NULL));
    return lock_and_merge(core, turn);
}

void orr_core_leave(orr_core *core, orr_turn *turn)
{
    orr_latch_unlock(&core->latch);
    orr_gate_leave(&core->gate, turn);
}

void orr_core_close_snapshot(orr_core *core, orr_snapshot *snapshot)
{
    orr_history_close(&core->history, snapshot);
    if (orr_history_can_trim(&core->history)) {
        pthread_rwlock_wrlock(&core->latch.lock);
        orr_history_trim(&core->history, core->sequence);
        pthread_rwlock_unlock(&core->latch.lock);
    }
}

orr_status orr_core_hold(orr_core *core, orr_hold *hold)
{
    if (orr_bitset_next(&hold->access.writes, 0) != ORR_BITSET_END) {
        ORR_TRY(orr_core_check_writable(core));
    }
    /* Iterations that always overlap would leave committers no moment for a checkpoint. */
    orr_core_bound_journal(core, true);
    ORR_TRY(orr_gate_enter(&core->gate, &hold->turn, &hold->access));
    ORR_TRY(lock_and_merge(core, &hold->turn));
    ORR_BITSET_EACH (component, &hold->access.reads) {
        core->readers[component]++;
    }
    ORR_BITSET_EACH (component, &hold->access.writes) {
        core->writers[component]++;
    }
    orr_history_open(&core->history, &hold->snapshot, core->merged);
    orr_latch_unlock(&core->latch);
    orr_presence_begin(&hold->presence, &core->gate);
    return ORR_OK;
}

void orr_core_release(orr_core *core, orr_hold *hold)
{
    orr_presence_end(&hold->presence);
    orr_latch_lock(&core->latch);
    orr_world *world = &core->state->world;
    const uint64_t stamp = orr_world_stamp(world);
    ORR_BITSET_EACH (component, &hold->access.reads) {
        core->readers[component]--;
    }
    ORR_BITSET_EACH (component, &hold->access.writes) {
        core->writers[component]--;
        if (world->components[component] != NULL) {
            world->components[component]->values.newest = stamp;
        }
    }
    world->poses_stale |= orr_bitset_has(&hold->access.writes, ORR_LOCAL_TRANSFORM);
    orr_history_close(&core->history, &hold->snapshot);
    orr_history_trim(&core->history, core->sequence);
    orr_core_leave(core, &hold->turn);
}

orr_status orr_core_save(orr_core *core, orr_world *world, bool closing, uint64_t *bytes)
{
    orr_checkpoint *checkpoint;
    uint64_t ignored;
    ORR_TRY(orr_checkpoint_begin(core->heap, core->store, &checkpoint));
    const orr_status status =
        orr_image_save(world, (orr_timeline){core->tick, core->resume_tick}, closing, core->pool,
                       checkpoint, bytes != NULL ? bytes : &ignored);
    if (status != ORR_OK) {
        orr_checkpoint_abandon(checkpoint);
        return status;
    }
    orr_checkpoint_submit(checkpoint);
    return ORR_OK;
}

orr_status orr_core_checkpoint(orr_core *core, bool closing, uint64_t *bytes)
{
    return orr_core_save(core, &core->state->world, closing, bytes);
}

static bool journal_is_past_bound(const orr_core *core)
{
    return core->store != NULL && orr_store_journal_bytes(core->store) > core->journal_limit &&
           orr_core_check_writable(core) == ORR_OK;
}

void orr_core_bound_journal(orr_core *core, bool may_wait)
{
    orr_turn turn;
    if (!journal_is_past_bound(core) || orr_gate_is_iterating(&core->gate) ||
        !(may_wait ? orr_gate_enter(&core->gate, &turn, NULL) == ORR_OK
                   : orr_gate_try(&core->gate, &turn))) {
        return;
    }
    orr_status status = lock_and_merge(core, &turn);
    if (status == ORR_OK) {
        status = journal_is_past_bound(core) ? orr_core_checkpoint(core, false, NULL) : ORR_OK;
        orr_core_leave(core, &turn);
    }
    if (status != ORR_OK) {
        orr_log(&core->logger, ORR_LOG_WARNING, "a checkpoint is put off: %s", orr_error_message());
    }
}
