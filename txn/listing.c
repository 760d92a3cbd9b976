#include "txn/listing.h"

#include "storage/rows/field_index.h"

enum { KEPT_BYTES = 1 << 20, KEPT_LISTINGS = 32 };

/* Ids are compared and copied this many at a time, as one step. */
enum { BLOCK_ROWS = 64 };

/* Catching up */

static orr_status matches(orr_transaction *txn, const orr_listing *listing, orr_entity entity,
                          bool *is_match)
{
    orr_entity_ref ref;
    ORR_TRY(orr_view_look(txn, entity, &ref));
    *is_match = ref.table != NULL && orr_match_accepts(&listing->match, ref.table);
    return ORR_OK;
}

static orr_status mark(orr_heap *heap, orr_listing *listing, size_t position, bool is_match)
{
    if (is_match) {
        orr_skip_set_remove(&listing->hidden, position);
        return ORR_OK;
    }
    return orr_skip_set_add(heap, &listing->hidden, position);
}

/* Gives a table's rows a new place, with room to grow. */
static orr_status move_part(orr_slicer *slicer, orr_listing *listing, orr_listed_table *rows,
                            size_t count)
{
    orr_vec64 *ids = &listing->ids;
    const size_t capacity = count + count / 4;
    orr_slicer_let_go(slicer, capacity > ids->capacity - ids->count ? ids->count + capacity : 0);
    const orr_status status = ORR_VEC_RESERVE(slicer->txn->heap, ids, capacity);
    if (status == ORR_OK && slicer->has_let_go) {
        /* New memory costs more to touch for the first time than to fill. */
        memset(ids->items + ids->count, 0, count * sizeof *ids->items);
    }
    ORR_TRY(orr_slicer_resume(slicer, status));
    *rows = (orr_listed_table){.start = ids->count, .capacity = capacity};
    ids->count += capacity;
    return ORR_OK;
}

/* The first `known` of them have the right mark if their id is the same. */
static orr_status copy_block(orr_slicer *slicer, orr_listing *listing, size_t position,
                             orr_row_range rows, size_t known)
{
    orr_transaction *txn = slicer->txn;
    const orr_entity *from = orr_world_ids_at(&txn->state->world, rows.first);
    orr_entity *to = listing->ids.items + position;
    /* With no commit to see past, only its own changes hide any, and those are marked later. */
    if (!orr_view_rows_are_behind(txn)) {
        memcpy(to, from, rows.count * sizeof *to);
        return ORR_OK;
    }
    const bool has_same_start = memcmp(to, from, known * sizeof *to) == 0;
    for (size_t row = has_same_start ? known : 0; row < rows.count; row++) {
        bool is_match;
        if (row >= known || to[row] != from[row]) {
            ORR_TRY(matches(txn, listing, from[row], &is_match));
            ORR_TRY(mark(txn->heap, listing, position + row, is_match));
            to[row] = from[row];
            slicer->steps++;
        }
    }
    return ORR_OK;
}

/* A chunk that changes while this gives way has a newer stamp than the part gets. */
static orr_status follow_rows(orr_slicer *slicer, orr_listing *listing, const orr_table *table,
                              orr_listed_table *rows, bool trusts_marks)
{
    const orr_column *ids = &slicer->txn->state->world.ids;
    const uint64_t stamp = table->stamp;
    size_t row = 0;
    while (row < ORR_MIN(table->count, rows->capacity)) {
        orr_row_range range = orr_table_range(table, row, ORR_MIN(table->count, rows->capacity));
        const size_t copied = rows->count - ORR_MIN(rows->count, row);
        if (copied < range.count ||
            ids->stamps.items[orr_location_page(range.first)] > rows->stamp) {
            range.count = ORR_MIN(range.count, (uint32_t)BLOCK_ROWS);
            ORR_TRY(copy_block(slicer, listing, rows->start + row, range,
                               trusts_marks ? ORR_MIN(copied, range.count) : 0));
        }
        row += range.count;
        ORR_TRY(orr_slicer_step(slicer, 1));
    }
    rows->count = row;
    rows->stamp = stamp;
    return ORR_OK;
}

static orr_status add_part(orr_slicer *slicer, orr_listing *listing, const orr_table *table)
{
    ORR_TRY(orr_txn_reserve_map(slicer->txn, &listing->part_of, 1));
    ORR_TRY(ORR_VEC_APPEND(slicer->txn->heap, &listing->parts, (orr_listed_table){0}));
    *orr_map_put(&listing->part_of, table->id) = listing->parts.count - 1;
    return ORR_OK;
}

static orr_status follow_table(orr_slicer *slicer, orr_listing *listing, const orr_table *table)
{
    if (orr_map_find(&listing->part_of, table->id) == NULL) {
        if (table->count == 0) {
            return ORR_OK;
        }
        ORR_TRY(add_part(slicer, listing, table));
    }
    const uint32_t number = (uint32_t)*orr_map_find(&listing->part_of, table->id);
    orr_listed_table *rows = &listing->parts.items[number];
    const bool trusts_marks = rows->lap == listing->done_lap && rows->lap + 1 == listing->lap;
    ORR_TRY(ORR_VEC_APPEND(slicer->txn->heap, &listing->order, number));
    if (table->count > rows->capacity) {
        ORR_TRY(move_part(slicer, listing, rows, table->count));
    }
    rows->lap = listing->lap;
    return rows->stamp != table->stamp || rows->count != table->count
               ? follow_rows(slicer, listing, table, rows, trusts_marks)
               : ORR_OK;
}

/* If the row has moved since its chunk was copied, the next lap marks that chunk afresh. */
static orr_status mark_row(orr_transaction *txn, orr_listing *listing, uint32_t location,
                           bool is_match)
{
    const orr_world *world = &txn->state->world;
    const uint64_t *number =
        orr_map_find(&listing->part_of, orr_world_table_at(world, location)->id);
    const size_t row = orr_world_position(world, location);
    return number != NULL && row < listing->parts.items[*number].count
               ? mark(txn->heap, listing, listing->parts.items[*number].start + row, is_match)
               : ORR_OK;
}

/* Takes in an entity that may have changed tables, in the world or for the transaction. */
static orr_status follow_entity(orr_slicer *slicer, orr_listing *listing, orr_entity entity)
{
    orr_transaction *txn = slicer->txn;
    const orr_world *world = &txn->state->world;
    const uint32_t location = orr_world_find(world, entity);
    const bool is_stored = location != ORR_NO_LOCATION &&
                           orr_match_accepts(&listing->match, orr_world_table_at(world, location));
    uint8_t key[sizeof entity];
    bool is_match;
    orr_key_entry_set_entity(key, 0, entity);
    ORR_TRY(matches(txn, listing, entity, &is_match));
    if (is_match && !is_stored) {
        ORR_TRY(orr_btree_reserve(&listing->extras, 1));
        orr_btree_insert(&listing->extras, key);
    } else {
        orr_btree_remove(&listing->extras, key);
    }
    ORR_TRY(is_stored ? mark_row(txn, listing, location, is_match) : ORR_OK);
    return orr_slicer_step(slicer, 1);
}

static orr_status follow_write_set(orr_slicer *slicer, orr_listing *listing)
{
    const orr_write_set *set = &slicer->txn->writes;
    for (size_t at = 0; at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        ORR_TRY(change->to != change->from ? follow_entity(slicer, listing, change->entity)
                                           : orr_slicer_step(slicer, 1));
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        const bool is_match = orr_match_accepts(&listing->match, spawned->table);
        for (size_t row = 0; is_match && row < spawned->count; row++) {
            ORR_TRY(follow_entity(slicer, listing, orr_spawned_ids(spawned)[row]));
        }
    }
    return ORR_OK;
}

static orr_status follow_own_changes(orr_slicer *slicer, orr_listing *listing)
{
    const orr_write_set *set = &slicer->txn->writes;
    if (!(set->effects & ORR_WRITES_ROWS)) {
        listing->touched_count = set->touched.count;
        listing->is_started = true;
    }
    for (; listing->touched_count < set->touched.count; listing->touched_count++) {
        ORR_TRY(follow_entity(slicer, listing, set->touched.items[listing->touched_count]));
    }
    ORR_TRY(listing->is_started ? ORR_OK : follow_write_set(slicer, listing));
    listing->is_started = true;
    return ORR_OK;
}

static orr_status follow_history(orr_slicer *slicer, orr_listing *listing)
{
    const orr_transaction *txn = slicer->txn;
    const uint64_t end = orr_history_end(&txn->versions->history);
    for (const orr_undo *undo; (undo = orr_view_next_undo(txn, &listing->history_position, end));) {
        const uint32_t size = undo->size;
        ORR_TRY(undo->component == ORR_STRUCTURE ? follow_entity(slicer, listing, undo->entity)
                                                 : orr_slicer_step(slicer, 1));
        listing->history_position += size;
    }
    return ORR_OK;
}

/* A batch's transaction has no latch to read the history with, and its rows stand still. */
static uint64_t last_move(const orr_transaction *txn)
{
    return txn->declared == NULL ? txn->versions->history.last_structural : 0;
}

orr_status orr_listing_catch_up(orr_slicer *slicer, orr_listing *listing,
                                const orr_table_list *tables, bool *is_done)
{
    orr_transaction *txn = slicer->txn;
    const uint64_t moved = last_move(txn);
    listing->lap++;
    listing->order.count = 0;
    ORR_TRY(orr_view_map_spawns(txn));
    for (size_t at = 0; at < tables->count; at++) {
        ORR_TRY(follow_table(slicer, listing, tables->items[at]));
        ORR_TRY(orr_slicer_step(slicer, 1));
    }
    ORR_TRY(follow_own_changes(slicer, listing));
    ORR_TRY(orr_view_rows_are_behind(txn) ? follow_history(slicer, listing) : ORR_OK);
    orr_slicer_end_lap(slicer);
    *is_done = last_move(txn) == moved;
    listing->done_lap = *is_done ? listing->lap : listing->done_lap;
    listing->next_part = listing->position = listing->end = 0;
    listing->extra = orr_btree_seek(&listing->extras, NULL);
    return ORR_OK;
}

orr_entity orr_listing_leave_part(orr_listing *listing)
{
    while (listing->next_part < listing->order.count) {
        const orr_listed_table *rows =
            &listing->parts.items[listing->order.items[listing->next_part++]];
        listing->position = orr_skip_set_next(&listing->hidden, rows->start);
        listing->end = rows->start + rows->count;
        if (listing->position < listing->end) {
            return listing->ids.items[listing->position];
        }
    }
    return listing->extra.key != NULL ? orr_key_entry_entity(listing->extra.key, 0) : ORR_NONE;
}

/* Keeping them */

static void empty(orr_listing *listing)
{
    listing->user = NULL;
    listing->is_empty = true;
    ORR_VEC_RECYCLE(&listing->ids, KEPT_BYTES);
    listing->parts.count = 0;
    orr_map_clear(&listing->part_of);
    orr_skip_set_free(&listing->hidden);
    orr_btree_clear(&listing->extras);
}

static void free_from(orr_listing **link)
{
    while (*link != NULL) {
        orr_listing *listing = *link;
        *link = listing->next;
        empty(listing);
        ORR_VEC_FREE(&listing->parts);
        ORR_VEC_FREE(&listing->order);
        ORR_VEC_FREE(&listing->ids);
        orr_map_free(&listing->part_of);
        orr_free(listing);
    }
}

static void start(orr_transaction *txn, orr_listing *listing, const orr_match *match)
{
    listing->match = *match;
    listing->is_empty = listing->is_started = false;
    listing->touched_count = txn->writes.touched.count;
    listing->history_position = txn->snapshot.position;
    txn->writes.keeps_touched = true;
}

static bool can_serve(const orr_listing *listing, const orr_match *match)
{
    return listing->user == NULL && (listing->is_empty || orr_match_equals(&listing->match, match));
}

orr_status orr_listing_take(orr_transaction *txn, const void *user, const orr_match *match,
                            orr_listing **listing)
{
    orr_listing **link = &txn->listings;
    orr_listing_give_back(txn, user);
    while (*link != NULL && !can_serve(*link, match)) {
        link = &(*link)->next;
    }
    if (*link == NULL) {
        *link = ORR_NEW(txn->heap, orr_listing);
        if (*link == NULL) {
            return ORR_NO_MEMORY;
        }
        (*link)->is_empty = true;
        orr_btree_init(&(*link)->extras, txn->heap, sizeof(orr_entity));
    }
    *listing = *link;
    *link = (*listing)->next;
    (*listing)->next = txn->listings;
    (*listing)->user = user;
    txn->listings = *listing;
    if ((*listing)->is_empty) {
        start(txn, *listing, match);
    }
    return ORR_OK;
}

orr_listing *orr_listing_of(const orr_transaction *txn, const void *user)
{
    orr_listing *listing = txn->listings;
    while (listing != NULL && listing->user != user) {
        listing = listing->next;
    }
    return listing;
}

/* Frees one that has long been unused, if there are too many. */
static void trim(orr_transaction *txn)
{
    size_t unused = 0;
    for (orr_listing **link = &txn->listings; *link != NULL; link = &(*link)->next) {
        orr_listing *listing = *link;
        if (listing->user == NULL && ++unused > KEPT_LISTINGS) {
            *link = listing->next;
            listing->next = NULL;
            free_from(&listing);
            return;
        }
    }
}

void orr_listing_give_back(orr_transaction *txn, const void *user)
{
    orr_listing *listing = orr_listing_of(txn, user);
    if (listing == NULL) {
        return;
    }
    listing->user = NULL;
    /* A batch's transaction serves one iteration after another, with no history between them. */
    if (txn->declared != NULL) {
        empty(listing);
    }
    trim(txn);
}

void orr_listings_clear(orr_transaction *txn)
{
    if (txn->listings != NULL && !txn->listings->is_empty) {
        empty(txn->listings);
        free_from(&txn->listings->next);
    }
}

void orr_listings_free(orr_transaction *txn)
{
    free_from(&txn->listings);
}
