/* The public spatial searches, one at a time. */
#include "base/results.h"
#include "txn/searcher.h"

static orr_verdict admit_by_view(void *context, orr_entity entity, uint32_t location)
{
    (void)location;
    orr_searcher *self = context;
    orr_entity_ref ref = {0};
    if (!self->judges) {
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
    const orr_searcher *self = context;
    return orr_overlay_hides(self->overlay, self->layer, entity)
               ? ORR_SKIP
               : admit_by_view(context, entity, location);
}

static orr_verdict admit_by_row(void *context, orr_entity entity, uint32_t location)
{
    const orr_searcher *self = context;
    return orr_filter_judge(self->filter, entity,
                            orr_world_table_at(&self->txn->state->world, location));
}

static orr_verdict admit_and_list(void *context, orr_entity entity, uint32_t location)
{
    orr_searcher *self = context;
    const orr_verdict verdict = admit_unless_overridden(context, entity, location);
    if (verdict == ORR_KEEP || verdict == ORR_KEEP_AND_STOP) {
        self->status = ORR_VEC_APPEND(self->txn->heap, self->kept, entity);
    }
    return self->status == ORR_OK ? verdict : ORR_SKIP_AND_STOP;
}

ORR_INLINE orr_status feed(orr_search *search, orr_searcher *self)
{
    const orr_rtree *tree = self->index->tree;
    ORR_TRY(orr_view_index(self->txn, &self->index->base, &self->overlay));
    orr_admit_fn *admit = NULL;
    if (self->kept != NULL) {
        admit = admit_and_list;
    } else if (self->overlay != NULL) {
        admit = admit_unless_overridden;
    } else if (self->judges) {
        admit = orr_view_rows_are_plain(self->txn) ? admit_by_row : admit_by_view;
    }
    self->layer = NULL;
    self->status = ORR_OK;
    if (self->grid == NULL || !orr_search_grid(search, tree, self->grid, admit, self)) {
        orr_search_tree(search, tree, admit, self);
        self->excess = search->measured / ORR_MEASURED_PER_SEARCH;
    }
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
static ORR_NOINLINE orr_status feed_with_callback(orr_search *search, orr_searcher *self)
{
    orr_transaction *txn = self->txn;
    orr_callback_scope scope = {txn->declared == NULL ? txn->heap : NULL, "a search's filter",
                                .lent = txn};
    orr_callback_enter(&scope);
    txn->depth++;
    const orr_status status = feed(search, self);
    txn->depth--;
    orr_callback_leave(&scope);
    return status;
}

ORR_INLINE bool calls_back(const orr_searcher *self)
{
    return self->judges && self->filter->callback != NULL;
}

/* Runs the search that has begun. */
ORR_INLINE orr_status complete(orr_search *search, orr_searcher *self)
{
    ORR_TRY(calls_back(self) ? feed_with_callback(search, self) : feed(search, self));
    return orr_search_end(search);
}

/* In a tree that does not follow commits, the history cannot tell where an entity stood once it has
 * left. So each hit is noted by id, listed or not. */
static orr_status note_search(const orr_searcher *self, const orr_search *search)
{
    orr_transaction *txn = self->txn;
    const orr_spatial_index *index = self->index;
    const orr_results *results = search->results;
    if (self->kept != NULL) {
        const bool lists_all = results->count == results->total;
        const orr_entity *hits = lists_all ? results->entities : self->kept->items;
        for (size_t at = 0; at < (lists_all ? results->count : self->kept->count); at++) {
            ORR_TRY(orr_txn_note_read(txn, hits[at], index->base.record->id | ORR_PRESENCE));
        }
    }
    return orr_predicates_add_search(txn->heap, &txn->predicates, index, index->rebuilds,
                                     search->probe, self->filter, results);
}

static ORR_NOINLINE orr_status complete_serializable(orr_search *search, orr_searcher *self)
{
    orr_vec64 kept = {0};
    self->kept = self->index->base.follows == ORR_FOLLOWS_COMMITS ? NULL : &kept;
    orr_status status = complete(search, self);
    if (status == ORR_OK || status == ORR_OVERFLOW) {
        const orr_status noted = note_search(self, search);
        status = noted != ORR_OK ? noted : status;
    }
    self->kept = NULL;
    ORR_VEC_FREE(&kept);
    return status;
}

orr_status orr_searcher_run(orr_searcher *self, orr_probe *probe, orr_results *results)
{
    orr_search search;
    if (self->filter != NULL) {
        probe->touch_slack =
            self->filter->flags & ORR_MOVES_INTO ? orr_spatial_rounding(self->index) : 0;
        probe->has_carried_shapes = self->index->config.has_obbs;
    }
    ORR_TRY(orr_search_begin(&search, self->txn->heap, probe, self->filter, results));
    return orr_txn_is_serializable(self->txn) ? complete_serializable(&search, self)
                                              : complete(&search, self);
}

/* A callback under an in-place tree may read any in-place value, and cannot wait once it runs. */
static orr_component values_read(const orr_searcher *self)
{
    const orr_index *index = &self->index->base;
    if (calls_back(self) && index->record->storage != ORR_VERSIONED) {
        return ORR_ALL_VALUES;
    }
    return index->matrices != NULL && !orr_write_set_is_empty(&self->txn->writes)
               ? ORR_LOCAL_TRANSFORM
               : ORR_NO_VALUES;
}

orr_status orr_searcher_enter(orr_searcher *self, const orr_filter *filter)
{
    self->filter = NULL;
    self->judges = false;
    self->grid = NULL;
    self->excess = 0;
    self->kept = NULL;
    if (filter != NULL) {
        ORR_TRY(orr_filter_read(orr_txn_schema(self->txn), self->index->base.record, filter,
                                &self->own_filter));
        self->filter = &self->own_filter;
        self->judges = orr_filter_needs_judging(self->filter);
    }
    return orr_txn_enter_index(self->txn, &self->index->base, values_read(self));
}

/* Under a limit or a callback, a search can end early, and the tree gets there sooner. */
void orr_searcher_expect(orr_searcher *self, orr_searches coming)
{
    orr_transaction *txn = self->txn;
    if (self->filter == NULL || (self->filter->limit == 0 && self->filter->callback == NULL)) {
        self->grid = orr_tally_searches(&txn->tally, txn->declared != NULL, self->index, coming);
    }
}

/* Results that are too short to read are refused later. */
ORR_INLINE bool may_allocate(const orr_searcher *self, const orr_results *results)
{
    return results->struct_size >= offsetof(orr_results, memory) + sizeof results->memory &&
           orr_results_can_grow(results) &&
           (self->filter == NULL || !(self->filter->flags & ORR_COUNT_ONLY));
}

ORR_INLINE orr_status search_once(orr_searcher *self, orr_probe *probe, const orr_filter *filter,
                                  orr_results *results)
{
    const orr_status status = orr_searcher_enter(self, filter);
    if (ORR_UNLIKELY(status != ORR_OK)) {
        /* So that no earlier answer is taken for this one. */
        ORR_TRY(orr_results_clear(results));
        return status;
    }
    if (probe->kind > ORR_PROBE_RADIUS) {
        return orr_txn_leave(self->txn, orr_searcher_run(self, probe, results));
    }
    const orr_searches one = {1, 0, may_allocate(self, results)};
    orr_searcher_expect(self, one);
    const orr_status found = orr_searcher_run(self, probe, results);
    orr_searcher_expect_more(self, one, found == ORR_OK ? self->excess : 0);
    return orr_txn_leave(self->txn, found);
}

orr_status orr_search_box(orr_txn *handle, orr_component component, const double *min,
                          const double *max, const orr_filter *filter, orr_results *results)
{
    orr_searcher self;
    orr_probe probe;
    ORR_TRY(orr_searcher_open(&self, handle, __func__, component, results));
    ORR_TRY(orr_probe_box(&probe, orr_searcher_dimensions(&self), min, max));
    return search_once(&self, &probe, filter, results);
}

orr_status orr_search_radius(orr_txn *handle, orr_component component, const double *centre,
                             double radius, const orr_filter *filter, orr_results *results)
{
    orr_searcher self;
    orr_probe probe;
    ORR_TRY(orr_searcher_open(&self, handle, __func__, component, results));
    ORR_TRY(orr_probe_radius(&probe, orr_searcher_dimensions(&self), centre, radius));
    return search_once(&self, &probe, filter, results);
}

orr_status orr_search_nearest(orr_txn *handle, orr_component component, const double *point,
                              size_t k, double range, const orr_filter *filter,
                              orr_results *results)
{
    orr_searcher self;
    orr_probe probe;
    ORR_TRY(orr_searcher_open(&self, handle, __func__, component, results));
    ORR_TRY(orr_probe_nearest(&probe, orr_searcher_dimensions(&self), point, k, range));
    return search_once(&self, &probe, filter, results);
}

orr_status orr_search_ray(orr_txn *handle, orr_component component, const double *origin,
                          const double *direction, double length, const orr_filter *filter,
                          orr_results *results)
{
    orr_searcher self;
    orr_probe probe;
    ORR_TRY(orr_searcher_open(&self, handle, __func__, component, results));
    ORR_TRY(orr_probe_ray(&probe, orr_searcher_dimensions(&self), origin, direction, length));
    return search_once(&self, &probe, filter, results);
}

orr_status orr_search_sweep(orr_txn *handle, orr_component component, const double *min,
                            const double *max, const double *direction, double length,
                            const orr_filter *filter, orr_results *results)
{
    orr_searcher self;
    orr_probe probe;
    ORR_TRY(orr_searcher_open(&self, handle, __func__, component, results));
    ORR_TRY(orr_probe_sweep(&probe, orr_searcher_dimensions(&self), min, max, direction, length));
    return search_once(&self, &probe, filter, results);
}

orr_status orr_search_frustum(orr_txn *handle, orr_component component, const orr_plane *planes,
                              size_t plane_count, const orr_filter *filter, orr_results *results)
{
    orr_searcher self;
    orr_probe probe;
    ORR_TRY(orr_searcher_open(&self, handle, __func__, component, results));
    ORR_TRY(orr_probe_frustum(&probe, orr_searcher_dimensions(&self), planes, plane_count));
    return search_once(&self, &probe, filter, results);
}
