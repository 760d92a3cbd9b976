#include "engine/tick/pasts.h"

#include "spatial/past/record.h"

static orr_past_source source_of(const orr_spatial_index *index)
{
    return (orr_past_source){
        index->world,
        index->component,
        index->base.matrices,
        {[ORR_PAST_ENABLED] = index->tree, [ORR_PAST_DISABLED] = orr_spatial_twin(index)->tree}};
}

orr_status orr_pasts_prepare(orr_state *state, uint64_t tick)
{
    for (size_t at = 0; at < state->with_past.count; at++) {
        const orr_spatial_index *index = state->trees[state->with_past.items[at]];
        const orr_past_source source = source_of(index);
        ORR_TRY(orr_past_prepare(index->recorder, &source, tick, orr_world_stamp(&state->world)));
    }
    return ORR_OK;
}

void orr_pasts_finish(orr_state *state, bool has_tick_ended)
{
    for (size_t at = 0; at < state->with_past.count; at++) {
        const orr_spatial_index *index = state->trees[state->with_past.items[at]];
        const orr_past_source source = source_of(index);
        if (has_tick_ended) {
            orr_past_publish(index->recorder, &source);
        } else {
            orr_past_cancel(index->recorder);
        }
    }
}
