#include "txn/search_grid.h"

#include "base/results.h"
#include "spatial/tree/hits.h"

static uint64_t bit_of(const orr_spatial_index *index)
{
    return (uint64_t)1 << (index->base.record->id +
                           (index->base.rows == ORR_DISABLED_ROWS ? 32 : 0)) %
                              64;
}

static bool repays_grid(const orr_spatial_index *index, size_t searches)
{
    const size_t rows = orr_rtree_rows(index->tree);
    return index->config.is_dynamic &&
           searches >= ORR_LEAST_SEARCHES + rows / ORR_ROWS_PER_SEARCH && rows > 0;
}

static void prepare_tree(orr_search_tally *tally, const orr_spatial_index *index)
{
    const orr_grid *grid;
    if ((tally->prepared & bit_of(index)) && repays_grid(index, tally->expected) &&
        orr_spatial_grid(index, 0, NULL, &grid) != ORR_OK) {
        tally->prepared &= ~bit_of(index);
    }
}

void orr_tally_prepare(orr_search_tally *tally, uint64_t wanted, const orr_bitset *declared,
                       orr_spatial_index *const *trees)
{
    tally->prepared = wanted;
    ORR_BITSET_EACH (component, declared) {
        if (wanted != 0 && trees[component] != NULL) {
            prepare_tree(tally, trees[component]);
            prepare_tree(tally, orr_spatial_twin(trees[component]));
        }
    }
}

/* Where the searches of this tree since it last changed are counted. */
static size_t *count_of(orr_search_tally *tally, const orr_spatial_index *index)
{
    const uint64_t version = orr_rtree_version(index->tree);
    size_t at = 0;
    /* Its own count or, failing that, the least. */
    for (size_t next = 1; next < ORR_TALLIES && tally->trees[at].index != index; next++) {
        if (tally->trees[next].index == index || tally->trees[next].made < tally->trees[at].made) {
            at = next;
        }
    }
    if (tally->trees[at].index != index || tally->trees[at].version != version) {
        tally->trees[at].index = index;
        tally->trees[at].version = version;
        tally->trees[at].made = 0;
    }
    return &tally->trees[at].made;
}

bool orr_tally_searches(orr_search_tally *tally, bool is_of_batch, const orr_spatial_index *index,
                        orr_searches coming)
{
    if (!index->config.is_dynamic || !(is_of_batch || coming.may_allocate)) {
        return false;
    }
    const uint64_t needed = coming.may_allocate ? 0 : bit_of(index);
    tally->made += coming.count;
    tally->wanted |= needed;
    size_t made = tally->expected;
    if (!is_of_batch) {
        made = *count_of(tally, index) += coming.count;
    } else if (tally->is_alone && coming.may_allocate) {
        made = ORR_MAX(tally->made, made);
    }
    return (needed & ~tally->prepared) == 0 && !tally->has_failed && repays_grid(index, made);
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
