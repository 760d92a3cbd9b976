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
        ORR_TRY(check_term(schema, query->terms[at].component, query->terms[at].flags));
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
    orr_query_state *made =
        orr_alloc_zeroed(owner->heap, sizeof *made + desc->term_count * sizeof(orr_bound_term));
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->owner = owner;
    made->archetype = desc->archetype;
    made->term_count = (uint32_t)desc->term_count;
    for (uint32_t at = 0; at < made->term_count; at++) {
        made->terms[at] = (orr_bound_term){desc->terms[at].component, desc->terms[at].flags, NULL};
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
        ORR_VEC_FREE(&query->carried);
        orr_free(query);
    }
}

orr_status orr_query_bind(orr_query_state *query)
{
    const orr_versions *versions = query->owner->versions;
    const orr_world *world = &versions->state->world;
    if (query->epoch != versions->epoch) {
        ORR_TRY(check_terms(query, orr_world_schema(world)));
        for (uint32_t at = 0; at < query->term_count; at++) {
            query->terms[at].column = &world->components[query->terms[at].component]->values;
        }
        query->tables.count = query->tables_seen = query->last_run = 0;
        query->epoch = versions->epoch;
    }
    const size_t known = query->tables.count;
    orr_status status = ORR_OK;
    while (status == ORR_OK && query->tables_seen < world->tables.count) {
        orr_table *table = world->tables.items[query->tables_seen];
        if (orr_match_accepts(&query->match, table)) {
            status = ORR_VEC_APPEND(world->heap, &query->tables, table);
        }
        query->tables_seen += status == ORR_OK;
    }
    if (query->tables.count > known) {
        orr_tables_sort(&query->tables);
    }
    return status;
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
