#include "txn/search_host.h"

#include "spatial/tree/memo.h"

/* A search that has read a node for every so many slots has spent a tenth of what testing them all
 * would cost. */
enum { SLOTS_PER_NODE = 256 };

static orr_own_overlay *own_overlay(const orr_searcher *self)
{
    return orr_own_overlay_of(self->txn, &self->index->base);
}

/* Catching up on one twin may give way, and so leave the other behind. The second round has only
 * that to make up, and its last step lets nobody by. */
static orr_status look_at_twins(orr_searcher *self)
{
    orr_transaction *txn = self->txn;
    ORR_TRY(orr_view_index(txn, &self->twin->base, &self->twin_overlay));
    ORR_TRY(orr_view_index(txn, &self->index->base, &self->overlay));
    txn->depth++;
    const orr_status status = orr_view_index(txn, &self->twin->base, &self->twin_overlay);
    txn->depth--;
    return status;
}

orr_status orr_searcher_look_overlaid(orr_searcher *self)
{
    const uint64_t version = orr_rtree_version(self->index->tree);
    ORR_TRY(orr_view_index(self->txn, &self->index->base, &self->overlay));
    ORR_TRY(self->twin != NULL ? look_at_twins(self) : ORR_OK);
    /* That may have given way. */
    if (self->grid != NULL) {
        self->grid = orr_rtree_version(self->index->tree) == version
                         ? orr_spatial_grid_if_built(self->index, self->reach)
                         : NULL;
    }
    return ORR_OK;
}

bool orr_searcher_reads_deferred(const orr_searcher *self)
{
    return (self->overlay != NULL && own_overlay(self)->layer.below != NULL) ||
           (self->twin != NULL && self->twin_overlay != NULL &&
            orr_own_overlay_of(self->txn, &self->twin->base)->layer.below != NULL);
}

/* Editions only rise, so the sum changes if either does. */
static uint64_t edition_of(const orr_searcher *self)
{
    if (self->past_rows != 0) {
        return orr_spatial_past_edition(self->index);
    }
    return orr_rtree_edition(self->index->tree) +
           (self->twin != NULL ? orr_rtree_edition(self->twin->tree) : 0);
}

/* Whether the rest of the search depends on no shared tree staying as it is. */
static bool is_past_trees(const orr_searcher *self)
{
    return self->is_past_tree &&
           (!orr_searcher_has_twin_ahead(self) || self->attempt == ORR_SLOT_ATTEMPT);
}

static bool can_start_again(const orr_searcher *self)
{
    const orr_spatial_index *index = self->index;
    return self->attempt == ORR_FIRST_ATTEMPT ||
           (self->attempt == ORR_SECOND_ATTEMPT && index->base.follows == ORR_FOLLOWS_COMMITS &&
            self->past_rows == 0 && self->search->visited >= index->slots->limit / SLOTS_PER_NODE);
}

/* The own overlay does not catch up meanwhile, so with a tree that is as it was, it still gives the
 * snapshot. The overlay of the deferred commits is others' to change. */
static orr_status pause_search(void *context)
{
    orr_searcher *self = context;
    if (!orr_txn_is_awaited(self->txn) || orr_searcher_calls_back(self)) {
        return ORR_OK;
    }
    const uint64_t edition = edition_of(self);
    const bool reads_deferred = orr_searcher_reads_deferred(self);
    const bool is_private = is_past_trees(self) && !reads_deferred;
    if (!is_private && !can_start_again(self)) {
        return ORR_OK;
    }
    ORR_TRY(orr_searcher_give_way(self));
    const bool is_intact = !reads_deferred && edition_of(self) == edition;
    return is_private || is_intact ? ORR_OK : ORR_START_AGAIN;
}

/* A change to an entity may have undone the one that ruled it out. */
static void follow_changes(const orr_searcher *self, orr_own_overlay *own)
{
    const orr_vec64 *touched = &self->txn->writes.touched;
    const orr_spatial_index *index = self->index;
    if (orr_memo_prepare_to_forget(own->memo, touched->count - own->memo_touched)) {
        for (size_t at = own->memo_touched; at < touched->count; at++) {
            const uint32_t location = orr_spatial_locate(index, touched->items[at]);
            if (location != ORR_NO_LOCATION) {
                orr_memo_forget_row(own->memo, index->tree, location);
            }
        }
    }
    own->memo_touched = touched->count;
}

/* Of the tree that is being searched. What only the deferred commits hide does not count, since a
 * merge shows it again. */
static bool may_hide_rows(const orr_searcher *self, const orr_own_overlay *own)
{
    const bool may_rule_out = self->judges && orr_filter_names_components(self->filter) &&
                              !orr_write_set_is_empty(&self->txn->writes);
    return (self->overlay == &own->layer || may_rule_out) && self->layer == NULL;
}

static orr_search_memo *lend_memo(void *context, const orr_search *search)
{
    const orr_searcher *self = context;
    orr_own_overlay *own = own_overlay(self);
    /* A callback that searches must leave alone the memo of the search that called it. */
    if (own == NULL || !may_hide_rows(self, own) ||
        self->txn->depth > 1u + orr_searcher_calls_back(self)) {
        return NULL;
    }
    own->memo = own->memo != NULL ? own->memo : orr_memo_create(self->txn->heap);
    if (own->memo != NULL) {
        orr_memo_begin(own->memo, search, self->filter, self->index->tree,
                       own->layer.index.forgotten);
        follow_changes(self, own);
    }
    return own->memo;
}

static orr_row_sight sight_of(void *context, orr_entity entity)
{
    const orr_searcher *self = context;
    orr_entity_ref ref;
    if (orr_private_index_lists(&own_overlay(self)->layer.index, entity)) {
        return ORR_ROW_HIDDEN;
    }
    /* If the look fails, so does the search's own, when the row is offered. */
    return self->judges && orr_filter_names_components(self->filter) &&
                   orr_view_look(self->txn, entity, &ref) == ORR_OK &&
                   orr_searcher_has_ruled_out(self, &ref)
               ? ORR_ROW_RULED_OUT
               : ORR_ROW_SEEN;
}

const orr_search_host orr_searcher_host = {pause_search, lend_memo, sight_of};

static orr_status pause_build(void *context)
{
    orr_searcher *self = context;
    if (!orr_txn_is_awaited(self->txn)) {
        return ORR_OK;
    }
    const uint64_t version = orr_rtree_version(self->index->tree);
    ORR_TRY(orr_searcher_give_way(self));
    return orr_rtree_version(self->index->tree) == version ? ORR_OK : ORR_START_AGAIN;
}

/* A change would have put the grid out of date, and have started the count of searches afresh. So
 * the tree then answers just as if the call had come after that change. */
orr_status orr_searcher_build_grid(orr_searcher *self)
{
    const orr_grid *grid = NULL;
    const orr_status status =
        orr_txn_may_give_way(self->txn)
            ? orr_spatial_grid_in_slices(self->index, self->reach, (orr_pause){pause_build, self},
                                         &grid)
            : orr_spatial_grid(self->index, self->reach, NULL, &grid);
    self->grid = grid;
    self->txn->tally.has_failed = status == ORR_NO_MEMORY;
    return status == ORR_NO_MEMORY || status == ORR_START_AGAIN ? ORR_OK : status;
}
