#include "engine/query/batch.h"

#include "engine/query/query.h"
#include "txn/listing.h"

static void forbid_by_id(orr_batch *batch)
{
    for (; batch->by_id != 0; batch->by_id &= batch->by_id - 1) {
        batch->reads.slot_counts[__builtin_ctzll(batch->by_id)] = 0;
    }
}

static void allow_by_id(orr_batch *batch, const orr_query_state *query)
{
    forbid_by_id(batch);
    for (uint32_t at = 0; at < query->term_count; at++) {
        if (query->terms[at].flags & ORR_BY_ID) {
            const orr_column *column = query->terms[at].column;
            batch->by_id |= (uint64_t)1 << at;
            batch->is_sparse |= orr_column_is_sparse(column);
            batch->reads.slot_counts[at] = (uint32_t)batch->slots.count;
            batch->reads.page_counts[at] = column->pages.count;
            batch->reads.sizes[at] = column->size;
            batch->reads.pages[at] = column->pages.items;
        }
    }
}

void orr_batch_start(orr_batch *batch, orr_query_state *query, const char *system, float dt,
                     uint64_t stamp)
{
    const orr_slots *slots = &query->owner->versions->state->world.slots;
    batch->slots = slots->direct;
    batch->is_sparse = slots->sparse.count > 0;
    batch->terms = query->terms;
    allow_by_id(batch, query);
    batch->rows = (orr_row_range){ORR_NO_LOCATION, 0};
    batch->stamp = stamp;
    batch->query = query;
    batch->system = system;
    batch->dt = dt;
    batch->chunk = 0;
    batch->commands = NULL;
    batch->seconds = 0;
    batch->failure.status = ORR_OK;
    batch->copies.handle = NULL;
    orr_txn_direct(&batch->direct, query->owner->transactions, &batch->direct_handle,
                   &query->declared, &batch->failure);
    batch->direct.tally =
        (orr_search_tally){.expected = query->searches, .is_alone = system == NULL};
    query->has_counted = false;
}

void orr_batch_use_chunks(orr_batch *batch)
{
    const orr_query_state *query = batch->query;
    if (query->wanted_grids != 0) {
        orr_tally_prepare(&batch->direct.tally, query->wanted_grids, &query->declared.indexes,
                          query->owner->versions->state->trees);
    }
    for (uint32_t at = 0; at < batch->query->term_count; at++) {
        const orr_bound_term *term = &batch->terms[at];
        if (!(term->flags & (ORR_BY_ID | ORR_WITHOUT))) {
            batch->readable |= (uint64_t)1 << at;
            batch->writable |= (uint64_t)((term->flags & ORR_WRITE) && !term->is_list) << at;
            batch->reads.page_counts[at] = term->column->pages.count;
            batch->reads.pages[at] = term->column->pages.items;
        }
    }
}

static void number_chunk(orr_batch *batch, size_t chunk)
{
    batch->chunk = chunk;
    if (batch->commands != NULL) {
        orr_commands_enter_chunk(batch->commands, chunk);
    }
}

void orr_batch_enter_chunk(orr_batch *batch, orr_row_range rows, size_t chunk)
{
    batch->rows = rows;
    number_chunk(batch, chunk);
}

void orr_batch_end(orr_batch *batch)
{
    orr_query_state *query = batch->query;
    if (query != NULL) {
        query->searches = (query->has_counted ? query->searches : 0) + batch->direct.tally.made;
        query->wanted_grids =
            (query->has_counted ? query->wanted_grids : 0) | batch->direct.tally.wanted;
        query->has_counted = true;
    }
    batch->query = NULL;
    batch->rows = (orr_row_range){ORR_NO_LOCATION, 0};
    batch->rows_left = batch->readable = batch->writable = 0;
    forbid_by_id(batch);
    atomic_store_explicit(&batch->direct_handle.object, NULL, memory_order_relaxed);
}

void orr_batch_hand_over(orr_batch *batch, const orr_iteration *iteration,
                         const orr_command_buffer **sibling)
{
    orr_command_buffer *commands = batch->commands;
    batch->commands = NULL;
    orr_batch_end(batch);
    if (commands != NULL && iteration != NULL) {
        orr_commands_submit(commands, *sibling, iteration);
        *sibling = commands;
    } else if (commands != NULL) {
        orr_commands_close(commands);
    }
}

static orr_status open_stored(orr_query_state *query)
{
    const orr_queries *owner = query->owner;
    ORR_TRY(orr_refuse_in_callback(owner->heap, NULL, "orr_batch_open"));
    ORR_TRY(orr_iteration_begin(&query->iteration, owner->locks, owner->durability));
    const orr_status status = orr_query_bind(query);
    if (status != ORR_OK) {
        orr_iteration_end(&query->iteration, owner->locks);
        return status;
    }
    const uint64_t stamp = orr_world_stamp(&owner->versions->state->world);
    orr_batch_start(query->batch, query, NULL, owner->dt, stamp);
    orr_batch_use_chunks(query->batch);
    query->batch->walk = (orr_chunk_walk){.since = query->last_run};
    return ORR_OK;
}

static orr_status open_copied(orr_query_state *query, orr_txn *handle)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, "orr_batch_open", &txn));
    if (txn->owner != query->owner->transactions) {
        return ORR_FAIL(ORR_INVALID, "the query and the transaction are of different databases");
    }
    if (orr_bitset_next(&query->access.writes, 0) != ORR_BITSET_END) {
        return ORR_FAIL(ORR_READ_ONLY, "an iteration in a transaction only reads, and this query "
                                       "has an ORR_WRITE term; stage changes with orr_set()");
    }
    ORR_TRY(orr_txn_enter(txn, ORR_NO_VALUES));
    orr_status status = orr_query_bind(query);
    if (status == ORR_OK) {
        orr_batch_start(query->batch, query, NULL, query->owner->dt, 0);
        forbid_by_id(query->batch);
        status = orr_copies_open(query->batch, txn);
    }
    if (status != ORR_OK) {
        orr_listing_give_back(txn, query->batch);
        orr_batch_end(query->batch);
    }
    return orr_txn_leave(txn, status);
}

orr_status orr_batch_open(orr_query *handle, orr_txn *txn, orr_batch **batch)
{
    orr_query_state *query;
    ORR_REQUIRE(batch);
    *batch = NULL;
    ORR_TRY(orr_query_resolve(handle, __func__, &query));
    if (orr_batch_is_open(query->batch)) {
        return ORR_FAIL(ORR_BUSY, "the query has a batch open already; close that one first");
    }
    ORR_TRY(txn != NULL ? open_copied(query, txn) : open_stored(query));
    *batch = query->batch;
    return ORR_OK;
}

/* Refuses to move a batch on, or to close it, under code that is still using it. */
static orr_status check_may_move(orr_batch *batch, const char *call)
{
    if (ORR_LIKELY(batch->system == NULL && batch->direct.depth == 0)) {
        return ORR_OK;
    }
    orr_set_message(batch->system != NULL
                        ? "a system or a join is handed each batch, and does not call %s()"
                        : "%s() cannot be called from a search's filter",
                    call);
    orr_failure_keep(&batch->failure, ORR_INVALID);
    return ORR_INVALID;
}

/* With no filter, the batch goes through the rest of its table by itself. */
static void take_rest_of_table(orr_batch *batch)
{
    if (!batch->query->filters_changes) {
        const orr_table *table = batch->query->tables.items[batch->walk.table];
        batch->next_chunks = table->chunks.items + 1;
        batch->rows_left = table->count - batch->rows.count;
        batch->walk.chunk = orr_table_chunk_count(table);
    }
}

static ORR_NOINLINE bool next_in_full(orr_batch *batch)
{
    if (!orr_batch_is_open(batch) || batch->failure.status != ORR_OK ||
        check_may_move(batch, "orr_batch_next") != ORR_OK) {
        return false;
    }
    const size_t chunk = batch->chunk + (batch->rows.count > 0);
    batch->rows = (orr_row_range){ORR_NO_LOCATION, 0};
    if (batch->copies.handle != NULL) {
        orr_failure_keep(&batch->failure, orr_copies_next(batch));
    } else if (orr_query_next_chunk(batch->query, &batch->walk, &batch->rows)) {
        number_chunk(batch, chunk);
        take_rest_of_table(batch);
    } else {
        batch->rows = (orr_row_range){ORR_NO_LOCATION, 0};
    }
    return batch->rows.count > 0;
}

bool orr_batch_next(orr_batch *batch)
{
    if (ORR_UNLIKELY(batch == NULL || batch->rows_left == 0 || batch->failure.status != ORR_OK ||
                     batch->direct.depth > 0)) {
        return next_in_full(batch);
    }
    /* Only a table's last chunk is not whole. */
    batch->rows.count = (uint32_t)ORR_MIN(batch->rows_left, batch->rows.count);
    batch->rows.first = orr_location(*batch->next_chunks++, 0);
    batch->rows_left -= batch->rows.count;
    number_chunk(batch, batch->chunk + 1);
    return true;
}

/* A query that was cut short or failed has not dealt with every change, so its next run looks as
 * far back. */
static orr_status close_stored(orr_batch *batch)
{
    orr_query_state *query = batch->query;

    ORR_TRY(orr_refuse_in_callback(query->owner->heap, NULL, "orr_batch_close"));
    if (!orr_gate_scope_is_own(&query->iteration.scope)) {
        return ORR_FAIL(ORR_INVALID, "a batch is closed by the thread that opened it");
    }
    if (batch->walk.table == query->tables.count && batch->failure.status == ORR_OK) {
        query->last_run = batch->stamp;
    }
    if (batch->commands != NULL && batch->failure.status == ORR_OK) {
        orr_commands_submit(batch->commands, NULL, &query->iteration);
    } else if (batch->commands != NULL) {
        orr_commands_close(batch->commands);
    }
    orr_iteration_end(&query->iteration, query->owner->locks);
    return ORR_OK;
}

orr_status orr_batch_close(orr_batch *batch)
{
    if (batch == NULL) {
        return ORR_OK;
    }
    if (!orr_batch_is_open(batch)) {
        return ORR_FAIL(ORR_INVALID, "the batch is closed already");
    }
    ORR_TRY(check_may_move(batch, __func__));
    if (batch->copies.handle == NULL) {
        ORR_TRY(close_stored(batch));
    } else {
        orr_copies_close(batch);
    }
    orr_batch_end(batch);
    return orr_failure_raise(&batch->failure);
}

size_t orr_batch_count(const orr_batch *batch)
{
    return batch != NULL ? batch->rows.count : 0;
}

const orr_entity *orr_batch_entities(const orr_batch *batch)
{
    if (orr_batch_count(batch) == 0) {
        return NULL;
    }
    if (batch->picked != NULL) {
        return batch->picked->entities;
    }
    return batch->copies.handle != NULL
               ? (const orr_entity *)batch->copies.memory.items
               : orr_world_ids_at(&batch->direct.state->world, batch->rows.first);
}

ORR_NOINLINE void *orr_batch_undeclared(orr_batch *batch, size_t term, const char *use,
                                        const char *flags)
{
    if (!orr_batch_is_open(batch)) {
        return NULL;
    }
    if (term >= batch->query->term_count) {
        orr_set_message("term %zu is %s, but the query has %u terms", term, use,
                        batch->query->term_count);
    } else {
        /* A batch that has outlived its transaction may have outlived a migration too. */
        const orr_record *record = orr_schema_component(
            orr_versions_schema(batch->query->owner->versions), batch->terms[term].component);
        orr_set_message("term %zu, %s, is %s, which needs %s", term,
                        record != NULL ? record->name : "dropped", use, flags);
    }
    orr_failure_keep(&batch->failure, ORR_UNDECLARED);
    return NULL;
}

static bool has_term(const orr_batch *batch, size_t term, uint32_t mask, uint32_t flags)
{
    return orr_batch_is_open(batch) && term < batch->query->term_count &&
           (batch->terms[term].flags & mask) == flags;
}

static ORR_NOINLINE const void *read_in_full(orr_batch *batch, size_t term)
{
    if (!has_term(batch, term, ORR_BY_ID | ORR_WITHOUT, 0)) {
        return orr_batch_undeclared(batch, term, "read",
                                    "a term that is neither ORR_BY_ID nor ORR_WITHOUT");
    }
    const orr_copies *copies = &batch->copies;
    if (copies->handle != NULL) {
        return batch->rows.count > 0 && (copies->present >> term & 1)
                   ? copies->memory.items + copies->offsets[term]
                   : NULL;
    }
    if (ORR_UNLIKELY(batch->picked != NULL)) {
        return orr_picked_column(batch->picked, term, batch->terms[term].column, false);
    }
    return orr_column_find(batch->terms[term].column, batch->rows.first);
}

/* The column's `newest` is raised once, when the iteration closes, so that workers share no write.
 */
static void *write_at(const orr_batch *batch, size_t term, uint32_t location)
{
    orr_column *column = batch->terms[term].column;
    void *value = orr_column_find(column, location);
    if (value != NULL) {
        *orr_column_stamp_of(column, orr_location_page(location)) = batch->stamp;
    }
    return value;
}

/* A caller that overwrote an orr_list would leave the row with memory that is not the list's. */
static void *refuse_list(orr_batch *batch, size_t term)
{
    return orr_batch_undeclared(batch, term, "written",
                                "orr_batch_list_write() or its like, since it is a list");
}

static ORR_NOINLINE void *write_in_full(orr_batch *batch, size_t term)
{
    if (!has_term(batch, term, ORR_BY_ID | ORR_WRITE, ORR_WRITE)) {
        return orr_batch_undeclared(batch, term, "written", "ORR_WRITE, without ORR_BY_ID");
    }
    if (batch->terms[term].is_list) {
        return refuse_list(batch, term);
    }
    if (ORR_UNLIKELY(batch->picked != NULL)) {
        return orr_picked_column(batch->picked, term, batch->terms[term].column, true);
    }
    return write_at(batch, term, batch->rows.first);
}

/* The term's page of the batch's chunk, if the term is among `allowed`. Otherwise NULL. */
ORR_INLINE void *page_of(const orr_batch *batch, size_t term, uint64_t allowed)
{
    const uint32_t chunk = orr_location_page(batch->rows.first);
    return ORR_LIKELY(term < ORR_MAX_TERMS && (allowed >> term & 1) &&
                      chunk < batch->reads.page_counts[term])
               ? batch->reads.pages[term][chunk]
               : NULL;
}

const void *orr_batch_read(orr_batch *batch, size_t term)
{
    const void *page = ORR_LIKELY(batch != NULL) ? page_of(batch, term, batch->readable) : NULL;
    return ORR_LIKELY(page != NULL) ? page : read_in_full(batch, term);
}

void *orr_batch_write(orr_batch *batch, size_t term)
{
    void *page = ORR_LIKELY(batch != NULL) ? page_of(batch, term, batch->writable) : NULL;
    if (ORR_UNLIKELY(page == NULL)) {
        return write_in_full(batch, term);
    }
    batch->terms[term].column->stamps.items[orr_location_page(batch->rows.first)] = batch->stamp;
    return page;
}

static bool is_by_id(const orr_batch *batch, size_t term)
{
    return batch != NULL && term < ORR_MAX_TERMS && (batch->by_id >> term & 1);
}

static const orr_world *world_of(const orr_batch *batch)
{
    return &batch->query->owner->versions->state->world;
}

/* The batch's copy has only what is listed directly. */
static ORR_NOINLINE const void *read_id_in_full(orr_batch *batch, size_t term, orr_entity entity)
{
    if (!is_by_id(batch, term)) {
        return orr_batch_undeclared(batch, term, "read by id", "ORR_BY_ID, and no transaction");
    }
    return batch->is_sparse
               ? orr_column_find(batch->terms[term].column, orr_world_find(world_of(batch), entity))
               : NULL;
}

/* Finds the value of an entity whose slot exists. False if it has none. */
ORR_INLINE bool read_slot(const orr_batch *batch, size_t term, orr_entity entity,
                          const void **value)
{
    const orr_by_id *reads = &batch->reads;
    const uint64_t location = orr_slot_locate(&batch->slots.items[orr_id_slot(entity)], entity);
    if (ORR_UNLIKELY(location >> ORR_PAGE_SHIFT >= reads->page_counts[term])) {
        return false;
    }
    const uint8_t *page = reads->pages[term][location >> ORR_PAGE_SHIFT];
    if (ORR_UNLIKELY(page == NULL)) {
        return false;
    }
    const uint32_t offset = orr_location_row((uint32_t)location) * reads->sizes[term];
    *value = page + offset;
    return true;
}

/* Every refusal ends in a call, so that the compiler branches. A conditional move would make the
 * caller's load wait for more instructions. */
const void *orr_batch_read_id(orr_batch *batch, size_t term, orr_entity entity)
{
    const void *value;
    if (ORR_UNLIKELY(batch == NULL || term >= ORR_MAX_TERMS ||
                     orr_id_slot(entity) >= batch->reads.slot_counts[term] ||
                     !read_slot(batch, term, entity, &value))) {
        return read_id_in_full(batch, term, entity);
    }
    return value;
}

/* A read misses the cache twice, for the slot and for the value. A loop that only prefetches does
 * not wait, so all the slots are on their way at once, and then all the values. */
static void read_slots(const orr_batch *restrict batch, size_t term, size_t count,
                       const orr_entity *entities, const void **restrict values)
{
    const uint32_t slot_count = batch->reads.slot_counts[term];
    for (size_t at = 0; at < count; at++) {
        ORR_PREFETCH(batch->slots.items + ORR_MIN(orr_id_slot(entities[at]), slot_count));
    }
    for (size_t at = 0; at < count; at++) {
        const void *value = NULL;
        if (ORR_LIKELY(orr_id_slot(entities[at]) < slot_count)) {
            read_slot(batch, term, entities[at], &value);
        }
        ORR_PREFETCH(value);
        values[at] = value;
    }
}

void orr_batch_read_ids(orr_batch *batch, size_t term, size_t count, const orr_entity *entities,
                        const void **values)
{
    if (!is_by_id(batch, term)) {
        (void)read_id_in_full(batch, term, ORR_NONE);
    } else if (count > 0 && (entities == NULL || values == NULL)) {
        orr_set_message("orr_batch_read_ids() has a count of %zu, but `%s` is NULL", count,
                        entities == NULL ? "entities" : "values");
        orr_failure_keep(&batch->failure, ORR_INVALID);
    } else if (ORR_UNLIKELY(batch->is_sparse)) {
        for (size_t at = 0; at < count; at++) {
            values[at] = orr_batch_read_id(batch, term, entities[at]);
        }
        return;
    } else if (batch->slots.count > 0) {
        read_slots(batch, term, count, entities, values);
        return;
    }
    for (size_t at = 0; values != NULL && at < count; at++) {
        values[at] = NULL;
    }
}

void *orr_batch_write_id(orr_batch *batch, size_t term, orr_entity entity)
{
    if (ORR_UNLIKELY(!is_by_id(batch, term) || !(batch->terms[term].flags & ORR_WRITE))) {
        return orr_batch_undeclared(batch, term, "written by id", "ORR_BY_ID and ORR_WRITE");
    }
    if (ORR_UNLIKELY(batch->terms[term].is_list)) {
        return refuse_list(batch, term);
    }
    return write_at(batch, term,
                    ORR_UNLIKELY(batch->is_sparse) ? orr_world_find(world_of(batch), entity)
                                                   : orr_direct_slots_find(&batch->slots, entity));
}

float orr_batch_dt(const orr_batch *batch)
{
    return batch != NULL ? batch->dt : 0;
}

uint32_t orr_batch_worker(const orr_batch *batch)
{
    return batch != NULL ? batch->worker : 0;
}

void orr_batch_fail(orr_batch *batch, orr_status status)
{
    if (orr_batch_is_open(batch)) {
        orr_failure_keep(&batch->failure, orr_callback_gave(status));
    }
}

orr_txn *orr_batch_txn(orr_batch *batch)
{
    if (!orr_batch_is_open(batch)) {
        return NULL;
    }
    return batch->copies.handle != NULL ? batch->copies.handle : orr_txn_handle(&batch->direct);
}

orr_commands *orr_batch_commands(orr_batch *batch)
{
    if (!orr_batch_is_open(batch) || batch->copies.handle != NULL ||
        batch->query->owner->durability->read_only) {
        return NULL;
    }
    if (batch->commands == NULL) {
        const orr_status status =
            orr_commands_open(batch->query->owner->commands, batch->system ? batch->system : "",
                              &batch->failure, &batch->commands);
        orr_failure_keep(&batch->failure, status);
        orr_batch_enter_chunk(batch, batch->rows, batch->chunk);
    }
    return batch->commands != NULL ? orr_commands_handle(batch->commands) : NULL;
}
