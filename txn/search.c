/* The public spatial searches: the shared tree and its overlays, under one filter. */
#include "txn/filter.h"
#include "txn/view_index.h"

typedef struct judge {
    orr_transaction *txn;
    const orr_filter *filter; /* NULL if it has nothing for the judge to do. */
    const orr_index_overlay *overlay;
    const orr_index_overlay *layer; /* The one being searched, or NULL for the shared tree. */
    orr_status status;
    /* If not NULL, it lists every hit, also those that the results will only count. */
    orr_vec64 *kept;
} judge;

static orr_verdict admit_by_view(void *context, orr_entity entity, uint32_t location)
{
    (void)location;
    judge *self = context;
    orr_entity_ref ref = {0};
    if (self->filter == NULL) {
        return ORR_KEEP;
    }
    if (orr_filter_names_components(self->filter)) {
        self->status = orr_view_look(self->txn, entity, &ref);
        if (self->status != ORR_OK) {
            return ORR_SKIP_AND_STOP;
        }
    }
    return orr_filter_judge(self->filter, entity, ref.table);
}

static orr_verdict admit_unless_overridden(void *context, orr_entity entity, uint32_t location)
{
    const judge *self = context;
    return orr_overlay_hides(self->overlay, self->layer, entity)
               ? ORR_SKIP
               : admit_by_view(context, entity, location);
}

static orr_verdict admit_by_row(void *context, orr_entity entity, uint32_t location)
{
    const judge *self = context;
    return orr_filter_judge(self->filter, entity,
                            orr_world_table_at(&self->txn->state->world, location));
}

static orr_verdict admit_and_list(void *context, orr_entity entity, uint32_t location)
{
    judge *self = context;
    const orr_verdict verdict = admit_unless_overridden(context, entity, location);
    if (verdict == ORR_KEEP || verdict == ORR_KEEP_AND_STOP) {
        self->status = ORR_VEC_APPEND(self->txn->heap, self->kept, entity);
    }
    return self->status == ORR_OK ? verdict : ORR_SKIP_AND_STOP;
}

ORR_INLINE orr_status feed(orr_search *search, judge *self, const orr_spatial_index *index)
{
    ORR_TRY(orr_view_index(self->txn, &index->base, &self->overlay));
    orr_admit_fn *admit = NULL;
    if (self->kept != NULL) {
        admit = admit_and_list;
    } else if (self->overlay != NULL) {
        admit = admit_unless_overridden;
    } else if (self->filter != NULL) {
        admit = orr_view_rows_are_plain(self->txn) ? admit_by_row : admit_by_view;
    }
    orr_search_tree(search, index->tree, admit, self);
    for (self->layer = self->overlay; self->layer != NULL; self->layer = self->layer->below) {
        const orr_shape_set *shapes = orr_private_shapes(&self->layer->index);
        if (shapes != NULL) {
            orr_search_set(search, shapes, admit, self);
        }
    }
    return self->status;
}

/* A batch's transaction takes no lock, so its callback can harm only the batch, which `depth`
 * tells to stand still. */
static ORR_NOINLINE orr_status feed_with_callback(orr_search *search, judge *self,
                                                  const orr_spatial_index *index)
{
    orr_transaction *txn = self->txn;
    orr_callback_scope scope = {txn->declared == NULL ? txn->heap : NULL, "a search's filter",
                                .lent = txn};
    orr_callback_enter(&scope);
    txn->depth++;
    const orr_status status = feed(search, self, index);
    txn->depth--;
    orr_callback_leave(&scope);
    return status;
}

/* A callback under an in-place tree may read any in-place value, and cannot wait once it runs. */
static orr_component values_read(const judge *self, const orr_spatial_index *index)
{
    if (self->filter != NULL && self->filter->callback != NULL &&
        index->base.record->storage != ORR_VERSIONED) {
        return ORR_ALL_VALUES;
    }
    return index->base.matrices != NULL && !orr_write_set_is_empty(&self->txn->writes)
               ? ORR_LOCAL_TRANSFORM
               : ORR_NO_VALUES;
}

/* Runs the search that has begun. */
ORR_INLINE orr_status complete(orr_search *search, judge *self, const orr_spatial_index *index)
{
    const bool calls_back = self->filter != NULL && self->filter->callback != NULL;
    ORR_TRY(orr_txn_enter(self->txn, values_read(self, index)));
    ORR_TRY(orr_txn_leave(self->txn, calls_back ? feed_with_callback(search, self, index)
                                                : feed(search, self, index)));
    return orr_search_end(search);
}

/* In a tree that does not follow commits, the history cannot tell where an entity stood once it has
 * left. So each hit is noted by id, listed or not. */
static orr_status note_search(const judge *self, const orr_spatial_index *index, uint64_t rebuilds,
                              const orr_search *search, const orr_filter *filter)
{
    orr_transaction *txn = self->txn;
    const orr_results *results = search->results;
    if (self->kept != NULL) {
        const bool lists_all = results->count == results->total;
        const orr_entity *hits = lists_all ? results->entities : self->kept->items;
        for (size_t at = 0; at < (lists_all ? results->count : self->kept->count); at++) {
            ORR_TRY(orr_txn_note_read(txn, hits[at], index->base.record->id | ORR_PRESENCE));
        }
    }
    return orr_predicates_add_search(txn->heap, &txn->predicates, index, rebuilds, search->probe,
                                     filter, results);
}

static ORR_NOINLINE orr_status complete_serializable(orr_search *search, judge *self,
                                                     const orr_spatial_index *index,
                                                     const orr_filter *filter)
{
    const uint64_t rebuilds = index->rebuilds;
    orr_vec64 kept = {0};
    self->kept = index->base.follows == ORR_FOLLOWS_COMMITS ? NULL : &kept;
    orr_status status = complete(search, self, index);
    if (status == ORR_OK || status == ORR_OVERFLOW) {
        const orr_status noted = note_search(self, index, rebuilds, search, filter);
        status = noted != ORR_OK ? noted : status;
    }
    self->kept = NULL;
    ORR_VEC_FREE(&kept);
    return status;
}

static orr_status run(orr_transaction *txn, const orr_spatial_index *index, orr_probe *probe,
                      const orr_filter *filter, orr_results *results)
{
    orr_filter ours;
    orr_search search;
    judge self = {.txn = txn};
    if (filter != NULL) {
        ORR_TRY(orr_filter_read(orr_txn_schema(txn), index->base.record, filter, &ours));
        filter = &ours;
        self.filter = orr_filter_needs_judging(filter) ? filter : NULL;
        probe->touch_slack = filter->flags & ORR_MOVES_INTO ? orr_spatial_rounding(index) : 0;
        probe->has_carried_shapes = index->config.has_obbs;
    }
    ORR_TRY(orr_search_begin(&search, txn->heap, probe, filter, results));
    return orr_txn_is_serializable(txn) ? complete_serializable(&search, &self, index, filter)
                                        : complete(&search, &self, index);
}

ORR_INLINE orr_status find_tree(orr_transaction *txn, orr_component component,
                                const orr_results *results, orr_spatial_index **index)
{
    if (ORR_UNLIKELY(results == NULL)) {
        return ORR_FAIL(ORR_INVALID, "a search's `results` is NULL");
    }
    ORR_TRY(orr_state_tree(txn->state, component, index));
    return orr_txn_may_search(txn, component);
}

static uint32_t dimensions(const orr_spatial_index *index)
{
    return index->config.format.dimensions;
}

orr_status orr_search_box(orr_txn *handle, orr_component component, const double *min,
                          const double *max, const orr_filter *filter, orr_results *results)
{
    orr_transaction *txn;
    orr_spatial_index *index;
    orr_probe probe;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(find_tree(txn, component, results, &index));
    ORR_TRY(orr_probe_box(&probe, dimensions(index), min, max));
    return run(txn, index, &probe, filter, results);
}

orr_status orr_search_radius(orr_txn *handle, orr_component component, const double *centre,
                             double radius, const orr_filter *filter, orr_results *results)
{
    orr_transaction *txn;
    orr_spatial_index *index;
    orr_probe probe;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(find_tree(txn, component, results, &index));
    ORR_TRY(orr_probe_radius(&probe, dimensions(index), centre, radius));
    return run(txn, index, &probe, filter, results);
}

orr_status orr_search_nearest(orr_txn *handle, orr_component component, const double *point,
                              size_t k, double range, const orr_filter *filter,
                              orr_results *results)
{
    orr_transaction *txn;
    orr_spatial_index *index;
    orr_probe probe;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(find_tree(txn, component, results, &index));
    ORR_TRY(orr_probe_nearest(&probe, dimensions(index), point, k, range));
    return run(txn, index, &probe, filter, results);
}

orr_status orr_search_ray(orr_txn *handle, orr_component component, const double *origin,
                          const double *direction, double length, const orr_filter *filter,
                          orr_results *results)
{
    orr_transaction *txn;
    orr_spatial_index *index;
    orr_probe probe;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(find_tree(txn, component, results, &index));
    ORR_TRY(orr_probe_ray(&probe, dimensions(index), origin, direction, length));
    return run(txn, index, &probe, filter, results);
}

orr_status orr_search_sweep(orr_txn *handle, orr_component component, const double *min,
                            const double *max, const double *direction, double length,
                            const orr_filter *filter, orr_results *results)
{
    orr_transaction *txn;
    orr_spatial_index *index;
    orr_probe probe;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(find_tree(txn, component, results, &index));
    ORR_TRY(orr_probe_sweep(&probe, dimensions(index), min, max, direction, length));
    return run(txn, index, &probe, filter, results);
}

orr_status orr_search_frustum(orr_txn *handle, orr_component component, const orr_plane *planes,
                              size_t plane_count, const orr_filter *filter, orr_results *results)
{
    orr_transaction *txn;
    orr_spatial_index *index;
    orr_probe probe;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(find_tree(txn, component, results, &index));
    ORR_TRY(orr_probe_frustum(&probe, dimensions(index), planes, plane_count));
    return run(txn, index, &probe, filter, results);
}
