#include "txn/search_grid.h"

#include "base/results.h"
#include "spatial/tree/hits.h"

const orr_grid *orr_tally_searches(orr_search_tally *tally, bool is_of_batch,
                                   const orr_spatial_index *index, size_t count, double reach)
{
    if (!index->config.is_dynamic) {
        return NULL;
    }
    size_t made = tally->expected;
    tally->made += count;
    if (!is_of_batch) {
        const orr_component component = index->base.record->id;
        const uint64_t version = orr_rtree_version(index->tree);
        const size_t at = component % ORR_TALLIES;
        const bool is_same =
            tally->trees[at].component == component && tally->trees[at].version == version;
        tally->trees[at].component = component;
        tally->trees[at].version = version;
        made = tally->trees[at].made = (is_same ? tally->trees[at].made : 0) + count;
    }
    const orr_grid *grid = NULL;
    if (made >= ORR_LEAST_SEARCHES + orr_rtree_rows(index->tree) / ORR_ROWS_PER_SEARCH) {
        (void)orr_spatial_grid(index, reach, NULL, &grid);
    }
    return grid;
}

bool orr_search_grid(orr_search *search, const orr_rtree *tree, const orr_grid *grid,
                     orr_admit_fn *admit, void *context)
{
    orr_found_memory memory;
    orr_found found = orr_found_in(&memory);
    uint32_t *places = memory.places;
    orr_results *results = search->results;
    if (!orr_grid_find_probe(tree, grid, search->probe, search->categories, &found)) {
        return false;
    }
    const size_t count = memory.ends[0];
    search->kernels = tree->kernels;
    if (admit == NULL && search->room > 0 && count <= results->capacity) {
        orr_grid_entities(grid, places, count, results->entities);
        search->matched = results->count = count;
        return true;
    }
    for (size_t at = 0; at < count; at++) {
        places[at] = grid->locations[places[at]];
    }
    search->admit = admit;
    search->context = context;
    orr_hits_take(search, tree, places, count, true);
    return true;
}
