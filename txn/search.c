/* The public spatial searches, one at a time. */
#include "spatial/past/search.h"
#include "base/results.h"
#include "txn/search_callback.h"
#include "txn/search_host.h"
#include "txn/search_past.h"
#include "txn/search_slots.h"

/* An answer with more hits is put in order outside the call. */
enum { SHORT_ANSWER = 1024 };

ORR_INLINE orr_verdict judge(orr_searcher *self, orr_entity entity, const orr_table *table)
{
    if (!orr_filter_passes(self->filter, entity, table)) {
        return ORR_SKIP;
    }
    return self->backlog != NULL ? orr_backlog_offer(self, entity) : ORR_KEEP;
}

static orr_verdict admit_by_view(void *context, orr_entity entity, uint32_t location)
{
    (void)location;
    orr_searcher *self = context;
    orr_entity_ref ref = {0};
    if (!self->judges) {
        return ORR_KEEP;
    }
    if (orr_filter_names_components(self->filter)) {
        const orr_status status = orr_view_look(self->txn, entity, &ref);
        if (status != ORR_OK) {
            return orr_searcher_fail(self, status);
        }
        if (self->layer == NULL && orr_searcher_has_ruled_out(self, &ref)) {
            orr_search_count_hidden(self->search);
            return ORR_SKIP;
        }
    }
    return judge(self, entity, ref.table);
}

static orr_verdict admit_unless_overridden(void *context, orr_entity entity, uint32_t location)
{
    const orr_searcher *self = context;
    if (orr_overlay_hides(self->overlay, self->layer, entity)) {
        if (self->layer == NULL) {
            orr_search_count_hidden(self->search);
        }
        return ORR_SKIP;
    }
    return admit_by_view(context, entity, location);
}

static orr_verdict admit_by_row(void *context, orr_entity entity, uint32_t location)
{
    orr_searcher *self = context;
    return judge(self, entity, orr_world_table_at(&self->txn->state->world, location));
}

static orr_verdict admit_and_list(void *context, orr_entity entity, uint32_t location)
{
    return orr_searcher_list(context, entity, admit_unless_overridden(context, entity, location));
}

ORR_INLINE void feed_tree(orr_search *search, orr_searcher *self, const orr_grid *grid,
                          orr_admit_fn *admit)
{
    const orr_rtree *tree = self->index->tree;
    if (grid == NULL || !orr_search_grid(search, tree, grid, admit, self)) {
        const size_t measured = search->measured;
        orr_search_tree(search, tree, admit, self);
        self->excess = (search->measured - measured) / ORR_MEASURED_PER_SEARCH;
    }
}

static void feed_overlays(orr_search *search, orr_searcher *self, orr_admit_fn *admit,
                          void *context)
{
    /* A search that has stopped may have given way, and then no overlay is good. */
    for (self->layer = self->overlay; !search->stopped && self->layer != NULL;
         self->layer = search->stopped ? NULL : self->layer->below) {
        const orr_shape_set *shapes = orr_private_shapes(&self->layer->index);
        if (shapes != NULL) {
            orr_search_set(search, shapes, admit, context);
        }
    }
}

/* Where the overlays hide most of the tree, their own hits are what bounds the walk of it. But a
 * callback that stops at its first hit should meet one that is near. */
static void feed_layers(orr_search *search, orr_searcher *self, orr_admit_fn *admit)
{
    if (search->keeps_best && orr_probe_measures(search->probe) && self->backlog == NULL) {
        feed_overlays(search, self, admit, self);
        feed_tree(search, self, NULL, admit);
    } else {
        const bool is_second = self->twin != NULL && !orr_searcher_has_twin_ahead(self);
        feed_tree(search, self, is_second ? NULL : self->grid, admit);
        self->is_past_tree = true;
        feed_overlays(search, self, admit, self);
    }
}

static ORR_NOINLINE void feed_by_slots(orr_search *search, orr_searcher *self, orr_admit_fn *admit)
{
    orr_slot_scan scan = {self, .admit = admit};
    const orr_status status = orr_scan_slots(&scan);
    if (status != ORR_OK) {
        orr_searcher_fail(self, status);
    }
    self->is_past_tree = true;
    feed_overlays(search, self, orr_admit_untested, &scan);
    ORR_VEC_FREE(&scan.tested);
}

ORR_INLINE orr_admit_fn *choose_admit(const orr_searcher *self)
{
    if (self->kept != NULL) {
        return admit_and_list;
    }
    if (self->overlay != NULL || self->attempt == ORR_SLOT_ATTEMPT) {
        return admit_unless_overridden;
    }
    if (!self->judges) {
        return NULL;
    }
    return orr_view_rows_are_plain(self->txn) ? admit_by_row : admit_by_view;
}

ORR_INLINE void feed_index(orr_search *search, orr_searcher *self)
{
    orr_admit_fn *admit = choose_admit(self);
    self->layer = NULL;
    if (self->attempt == ORR_SLOT_ATTEMPT) {
        feed_by_slots(search, self, admit);
    } else {
        feed_layers(search, self, admit);
    }
}

static void swap_twins(orr_searcher *self)
{
    orr_spatial_index *index = self->index;
    const orr_index_overlay *overlay = self->overlay;
    self->index = self->twin;
    self->overlay = self->twin_overlay;
    self->twin = index;
    self->twin_overlay = overlay;
}

static ORR_NOINLINE void feed_twin(orr_search *search, orr_searcher *self)
{
    /* Only a search by slots goes on after the trees have changed. */
    const orr_status status =
        self->attempt == ORR_SLOT_ATTEMPT && self->gave_way ? orr_searcher_look(self) : ORR_OK;
    if (status != ORR_OK) {
        orr_searcher_fail(self, status);
        return;
    }
    /* That decides about a grid of the first tree. */
    const size_t excess = self->excess;
    swap_twins(self);
    self->is_past_tree = false;
    feed_index(search, self);
    swap_twins(self);
    self->excess = excess;
}

static orr_verdict admit_by_table(void *context, orr_entity entity, const orr_table *table)
{
    return judge(context, entity, table);
}

static void feed_past(orr_search *search, orr_searcher *self)
{
    const orr_past_question question = {self->filter->as_of, self->filter->fraction,
                                        self->past_rows, self->judges ? admit_by_table : NULL,
                                        self};
    orr_search_past(search, orr_spatial_past(self->index), &question);
}

ORR_INLINE void feed_indexes(orr_search *search, orr_searcher *self)
{
    if (ORR_UNLIKELY(self->past_rows != 0)) {
        feed_past(search, self);
        return;
    }
    feed_index(search, self);
    if (ORR_UNLIKELY(self->twin != NULL) && !search->stopped) {
        feed_twin(search, self);
    }
}

static ORR_NOINLINE void feed_judging(orr_search *search, orr_searcher *self)
{
    if (orr_searcher_calls_back(self)) {
        orr_backlog backlog = {0};
        orr_backlog_begin(self, &backlog);
        feed_indexes(search, self);
        orr_backlog_finish(self);
    } else {
        feed_indexes(search, self);
    }
}

/* Runs the search that has begun. */
ORR_INLINE orr_status complete(orr_search *search, orr_searcher *self)
{
    self->search = search;
    search->host = &orr_searcher_host;
    search->host_context = self;
    self->is_past_tree = false;
    if (self->judges || self->overlay != NULL || self->kept != NULL || self->twin != NULL ||
        self->attempt == ORR_SLOT_ATTEMPT || self->past_rows != 0) {
        feed_judging(search, self);
    } else {
        feed_tree(search, self, self->grid, NULL);
    }
    if (ORR_UNLIKELY(search->results->count > SHORT_ANSWER) && search->status == ORR_OK &&
        orr_txn_may_give_way(self->txn)) {
        self->is_outside = self->gave_way = true;
        self->grid = NULL;
        orr_txn_leave(self->txn, ORR_OK);
    }
    return orr_search_end(search);
}

/* In a tree that does not follow commits, the history cannot tell where an entity stood once it has
 * left. So each hit is noted by id, listed or not. */
static orr_status note_search(const orr_searcher *self, const orr_search *search,
                              const uint64_t rebuilds[2])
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
    ORR_TRY(orr_predicates_add_search(txn->heap, &txn->predicates, index, rebuilds[0],
                                      search->probe, self->filter, results));
    return self->twin != NULL
               ? orr_predicates_add_search(txn->heap, &txn->predicates, self->twin, rebuilds[1],
                                           search->probe, self->filter, results)
               : ORR_OK;
}

static ORR_NOINLINE orr_status complete_serializable(orr_search *search, orr_searcher *self)
{
    const uint64_t rebuilds[2] = {self->index->rebuilds,
                                  self->twin != NULL ? self->twin->rebuilds : 0};
    orr_vec64 kept = {0};
    self->kept = self->index->base.follows == ORR_FOLLOWS_COMMITS ? NULL : &kept;
    orr_status status = complete(search, self);
    if (status == ORR_OK || status == ORR_OVERFLOW) {
        const orr_status noted = note_search(self, search, rebuilds);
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
    return orr_txn_is_serializable(self->txn) && self->past_rows == 0
               ? complete_serializable(&search, self)
               : complete(&search, self);
}

/* A callback under an in-place tree may read any in-place value, and cannot wait once it runs. */
static orr_component values_read(const orr_searcher *self)
{
    const orr_index *index = &self->index->base;
    if (orr_searcher_calls_back(self) && index->record->storage != ORR_VERSIONED) {
        return ORR_ALL_VALUES;
    }
    return index->matrices != NULL && !orr_write_set_is_empty(&self->txn->writes)
               ? ORR_LOCAL_TRANSFORM
               : ORR_NO_VALUES;
}

ORR_INLINE orr_status enter_call(orr_searcher *self)
{
    return ORR_UNLIKELY(self->past_rows != 0)
               ? orr_searcher_enter_past(self, values_read(self))
               : orr_txn_enter_index(self->txn, &self->index->base, values_read(self));
}

orr_status orr_searcher_enter(orr_searcher *self, const orr_filter *filter)
{
    self->filter = NULL;
    self->twin = NULL;
    self->grid = NULL;
    self->past_rows = 0;
    self->judges = self->gave_way = self->is_outside = false;
    self->attempt = ORR_FIRST_ATTEMPT;
    self->backlog = NULL;
    self->excess = 0;
    self->kept = NULL;
    if (filter != NULL) {
        orr_rows_wanted rows;
        ORR_TRY(orr_filter_read(orr_txn_schema(self->txn), self->index->base.record, filter,
                                &self->own_filter, &rows));
        if (ORR_UNLIKELY(self->own_filter.as_of != 0)) {
            self->past_rows = rows;
        } else if (ORR_UNLIKELY(rows != ORR_ENABLED_ROWS)) {
            *(rows == ORR_ALL_ROWS ? &self->twin : &self->index) = orr_spatial_twin(self->index);
        }
        self->filter = &self->own_filter;
        self->judges = orr_filter_needs_judging(self->filter);
    }
    return enter_call(self);
}

orr_status orr_searcher_return(orr_searcher *self)
{
    if (self->is_outside) {
        ORR_TRY(enter_call(self));
        self->is_outside = false;
    }
    return ORR_OK;
}

/* Under a limit or a callback, a search can end early, and the tree gets there sooner. The past has
 * no grid. */
ORR_INLINE orr_status expect(orr_searcher *self, orr_searches coming)
{
    orr_transaction *txn = self->txn;
    self->grid = NULL;
    if ((self->filter != NULL &&
         (self->filter->limit != 0 || self->filter->callback != NULL || self->past_rows != 0)) ||
        !orr_tally_searches(&txn->tally, txn->declared != NULL, self->index, coming)) {
        return ORR_OK;
    }
    self->reach = coming.reach;
    self->grid = orr_spatial_grid_if_built(self->index, coming.reach);
    return ORR_LIKELY(self->grid != NULL) ? ORR_OK : orr_searcher_build_grid(self);
}

orr_status orr_searcher_expect(orr_searcher *self, orr_searches coming)
{
    return expect(self, coming);
}

/* Results that are too short to read are refused later. */
ORR_INLINE bool may_allocate(const orr_searcher *self, const orr_results *results)
{
    return results->struct_size >= offsetof(orr_results, memory) + sizeof results->memory &&
           orr_results_can_grow(results) &&
           (self->filter == NULL || !(self->filter->flags & ORR_COUNT_ONLY));
}

/* For a failure before the search has begun, so that no earlier answer is taken for this one. */
static orr_status refuse(orr_results *results, orr_status status)
{
    ORR_TRY(orr_results_clear(results));
    return status;
}

static ORR_NOINLINE orr_status start_again(orr_searcher *self, orr_probe *probe,
                                           orr_results *results)
{
    orr_status status = ORR_START_AGAIN;
    while (status == ORR_START_AGAIN) {
        self->attempt++;
        ORR_TRY(orr_searcher_look(self));
        status = orr_searcher_run(self, probe, results);
    }
    return status;
}

ORR_INLINE orr_status look_and_run(orr_searcher *self, orr_probe *probe, orr_results *results)
{
    orr_status status = orr_searcher_look(self);
    if (ORR_UNLIKELY(status != ORR_OK)) {
        return refuse(results, status);
    }
    status = orr_searcher_run(self, probe, results);
    return ORR_UNLIKELY(status == ORR_START_AGAIN) ? start_again(self, probe, results) : status;
}

ORR_INLINE orr_status search_region(orr_searcher *self, orr_probe *probe, orr_results *results)
{
    const orr_searches one = {1, 0, may_allocate(self, results)};
    const orr_status status = expect(self, one);
    if (ORR_UNLIKELY(status != ORR_OK)) {
        return refuse(results, status);
    }
    ORR_TRY(look_and_run(self, probe, results));
    /* The answer stands, even if the snapshot has since become too old. */
    (void)orr_searcher_expect_more(self, one, self->excess);
    return ORR_OK;
}

ORR_INLINE orr_status search_once(orr_searcher *self, orr_probe *probe, const orr_filter *filter,
                                  orr_results *results)
{
    const orr_status status = orr_searcher_enter(self, filter);
    if (ORR_UNLIKELY(status != ORR_OK)) {
        return refuse(results, status);
    }
    return orr_searcher_leave(self, probe->kind > ORR_PROBE_RADIUS
                                        ? look_and_run(self, probe, results)
                                        : search_region(self, probe, results));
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
