#include "engine/query/query.h"

static orr_status check_term(const orr_schema *schema, orr_component component, uint32_t flags)
{
    const orr_record *record;
    ORR_TRY(orr_find_record(schema, component, &record));
    ORR_TRY(orr_check_flags(flags, ORR_WRITE | ORR_OPTIONAL | ORR_WITHOUT | ORR_CHANGED | ORR_BY_ID,
                            "a query's term"));
    if (((flags & ORR_WITHOUT) && flags != ORR_WITHOUT) ||
        ((flags & ORR_BY_ID) && (flags & (ORR_OPTIONAL | ORR_CHANGED)))) {
        return ORR_FAIL(ORR_INVALID,
                        "the term for %s: ORR_WITHOUT goes with no other flag, and ORR_BY_ID only "
                        "with ORR_WRITE",
                        record->name);
    }
    if ((flags & ORR_WRITE) && record->storage == ORR_VERSIONED) {
        return ORR_FAIL(ORR_INVALID,
                        "%s is versioned, so it is not written in place; use a command buffer or a "
                        "transaction",
                        record->name);
    }
    if ((flags & ORR_WRITE) && component == ORR_LOCAL_TO_WORLD) {
        return ORR_FAIL(ORR_INVALID, "LocalToWorld is kept by the engine; write LocalTransform");
    }
    return ORR_OK;
}

static orr_status check_terms(orr_query_state *query, const orr_schema *schema)
{
    for (uint32_t at = 0; at < query->term_count; at++) {
        orr_bound_term *term = &query->terms[at];
        ORR_TRY(check_term(schema, term->component, term->flags));
        const orr_record *record = schema->components[term->component];
        /* A pin can give a dropped component's id to another, which the caller knows nothing of. */
        if (term->record != NULL && strcmp(term->record->name, record->name) != 0 &&
            strcmp(term->record->name, record->renamed_from) != 0) {
            return ORR_FAIL(ORR_NOT_FOUND, "the query's %s was dropped, and %s has its id",
                            term->record->name, record->name);
        }
        term->record = record;
    }
    return query->archetype != 0 ? orr_find_named(schema, query->archetype, &query->match.named)
                                 : ORR_OK;
}

static void declare(orr_query_state *query, orr_component component, uint32_t flags)
{
    if (flags & ORR_WITHOUT) {
        orr_bitset_add(&query->match.excluded, component);
        return;
    }
    orr_bitset_add(flags & ORR_WRITE ? &query->access.writes : &query->access.reads, component);
    orr_bitset_add(&query->declared.indexes, component);
    if (flags & ORR_BY_ID) {
        orr_bitset_add(&query->declared.values, component);
    } else if (!(flags & ORR_OPTIONAL)) {
        orr_bitset_add(&query->match.required, component);
    }
    query->filters_changes |= (flags & ORR_CHANGED) != 0;
}

orr_status orr_query_make(orr_queries *owner, const orr_query_desc *desc, orr_query_state **query)
{
    if (desc->term_count > ORR_MAX_TERMS) {
        return ORR_FAIL(ORR_LIMIT, "a query has at most %d terms", ORR_MAX_TERMS);
    }
    if (desc->term_count > 0 && desc->terms == NULL) {
        return ORR_FAIL(ORR_INVALID, "`terms` is NULL, but `term_count` is %zu", desc->term_count);
    }
    orr_rows_wanted rows;
    ORR_TRY(orr_check_flags(desc->flags, ORR_WITH_DISABLED | ORR_ONLY_DISABLED, "a query"));
    ORR_TRY(orr_check_reserved(desc->reserved, "orr_query_desc"));
    ORR_TRY(orr_rows_of_flags(desc->flags, &rows));
    orr_query_state *made =
        orr_alloc_zeroed(owner->heap, sizeof *made + desc->term_count * sizeof(orr_bound_term));
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->owner = owner;
    made->archetype = desc->archetype;
    made->match.passed_over = ORR_ALL_ROWS & ~(uint32_t)rows;
    made->term_count = (uint32_t)desc->term_count;
    for (uint32_t at = 0; at < made->term_count; at++) {
        made->terms[at] =
            (orr_bound_term){desc->terms[at].component, .flags = desc->terms[at].flags};
    }
    const orr_status status = check_terms(made, orr_versions_schema(owner->versions));
    if (status != ORR_OK) {
        orr_free(made);
        return status;
    }
    for (uint32_t at = 0; at < made->term_count; at++) {
        declare(made, made->terms[at].component, made->terms[at].flags);
    }
    made->is_sequential = orr_bitset_intersects(&made->declared.values, &made->access.writes);
    made->iteration.access = made->access;
    *query = made;
    return ORR_OK;
}

void orr_query_free(orr_query_state *query)
{
    if (query != NULL) {
        orr_batch_give_back(&query->owner->batches, query->batch);
        ORR_VEC_FREE(&query->tables);
        ORR_VEC_FREE(&query->arrivals);
        ORR_VEC_FREE(&query->carried);
        orr_free(query);
    }
}

/* The shortest list that has every table which can match. */
static const orr_table_list *candidates(const orr_query_state *query, const orr_world *world)
{
    const orr_table_list *shortest = &world->tables;
    orr_bitset needed = query->match.required;
    if (query->match.named != NULL) {
        orr_bitset_add_all(&needed, &query->match.named->components);
    }
    ORR_BITSET_EACH (component, &needed) {
        const orr_table_list *tables = &world->components[component]->tables;
        shortest = tables->count < shortest->count ? tables : shortest;
    }
    return shortest;
}

static orr_status list_afresh(orr_query_state *query, const orr_world *world)
{
    const orr_table_list *tables = candidates(query, world);
    query->tables.count = 0;
    for (size_t at = 0; at < tables->count; at++) {
        if (tables->items[at]->count > 0 && orr_match_accepts(&query->match, tables->items[at])) {
            ORR_TRY(ORR_VEC_APPEND(world->heap, &query->tables, tables->items[at]));
        }
    }
    orr_tables_sort(&query->tables);
    return ORR_OK;
}

static void drop_empty(orr_table_list *tables, size_t first)
{
    size_t kept = first;
    for (size_t at = first; at < tables->count; at++) {
        tables->items[kept] = tables->items[at];
        kept += tables->items[at]->count > 0;
    }
    tables->count = kept;
}

/* From the end, so that each table moves once. There is room. */
static void merge(orr_table_list *tables, orr_table_list *arrivals)
{
    size_t unmoved = tables->count;
    tables->count += arrivals->count;
    orr_tables_sort(arrivals);
    for (size_t left = arrivals->count; left > 0; left--) {
        const size_t rank = orr_tables_rank(tables, unmoved, arrivals->items[left - 1]);
        orr_table **place = tables->items + rank;
        memmove((void *)(place + left), (void *)place,
                (unmoved - rank) * ORR_VEC_ITEM_SIZE(tables));
        place[left - 1] = arrivals->items[left - 1];
        unmoved = rank;
    }
}

/* Looks only at the tables that have turned since the last time. A failure changes nothing. */
static orr_status catch_up(orr_query_state *query, const orr_world *world)
{
    orr_table_list *tables = &query->tables;
    size_t first_empty = tables->count;
    query->arrivals.count = 0;
    for (orr_table *table = world->last_turned; table != NULL && table->turn > query->turns_seen;
         table = table->turned_before) {
        if (!orr_match_accepts(&query->match, table)) {
            continue;
        }
        const size_t rank = orr_tables_rank(tables, tables->count, table);
        const bool is_listed = rank < tables->count && tables->items[rank] == table;
        if (is_listed && table->count == 0) {
            first_empty = ORR_MIN(first_empty, rank);
        } else if (!is_listed && table->count > 0) {
            ORR_TRY(ORR_VEC_APPEND(world->heap, &query->arrivals, table));
        }
    }
    ORR_TRY(ORR_VEC_RESERVE(world->heap, tables, query->arrivals.count));
    drop_empty(tables, first_empty);
    merge(tables, &query->arrivals);
    return ORR_OK;
}

orr_status orr_query_bind(orr_query_state *query)
{
    const orr_versions *versions = query->owner->versions;
    const orr_world *world = &versions->state->world;
    if (query->epoch != versions->epoch) {
        ORR_TRY(check_terms(query, orr_world_schema(world)));
        for (uint32_t at = 0; at < query->term_count; at++) {
            orr_component_data *component = world->components[query->terms[at].component];
            query->terms[at].column = &component->values;
            query->terms[at].is_list = component->record->item != NULL;
        }
        ORR_TRY(list_afresh(query, world));
        query->last_run = 0;
        query->epoch = versions->epoch;
    } else if (query->turns_seen != orr_world_turns(world)) {
        ORR_TRY(catch_up(query, world));
    }
    query->turns_seen = orr_world_turns(world);
    return ORR_OK;
}

static bool may_have_changed(const orr_query_state *query, const orr_table *table, uint32_t chunk,
                             uint64_t since)
{
    for (uint32_t at = 0; at < query->term_count; at++) {
        const orr_bound_term *term = &query->terms[at];
        /* Where an optional component is absent, a row that has just lost it shows in the ids. */
        const orr_column *column =
            orr_table_has(table, term->component) ? term->column : table->columns[0];
        if ((term->flags & ORR_CHANGED) && orr_chunk_changed(table, column, chunk, since)) {
            return true;
        }
    }
    return false;
}

bool orr_query_next_chunk(const orr_query_state *query, orr_chunk_walk *walk, orr_row_range *rows)
{
    for (; walk->table < query->tables.count; walk->table++, walk->chunk = 0) {
        const orr_table *table = query->tables.items[walk->table];
        while (walk->chunk < orr_table_chunk_count(table)) {
            *rows = orr_table_chunk(table, walk->chunk++);
            if (!query->filters_changes ||
                may_have_changed(query, table, orr_location_page(rows->first), walk->since)) {
                return true;
            }
        }
    }
    return false;
}
