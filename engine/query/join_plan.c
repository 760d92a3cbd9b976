#include "engine/query/join_plan.h"

#include "base/sized.h"
#include "txn/filter.h"

enum { CARRIED_PER_TASK = 16384 };

/* A column is a copy. It would hide what is written in another way, or overwrite it. */
static orr_status check_written_once(const orr_query_state *query, const orr_schema *schema)
{
    for (const orr_bound_term *term = query->terms; term < query->terms + query->term_count;
         term++) {
        for (const orr_bound_term *earlier = query->terms; earlier < term; earlier++) {
            if (earlier->component == term->component &&
                ((earlier->flags | term->flags) & ORR_WRITE) &&
                !(earlier->flags & term->flags & ORR_BY_ID)) {
                const orr_record *record;
                ORR_TRY(orr_find_record(schema, term->component, &record));
                return ORR_FAIL(ORR_INVALID,
                                "a join's query writes %s and has it in two terms; have it only by "
                                "id, or as one column",
                                record->name);
            }
        }
    }
    return ORR_OK;
}

static orr_status find_carried(const orr_schema *schema, orr_join_plan *plan)
{
    const orr_join_desc *desc = &plan->desc;
    const orr_record *record;
    if (desc->carried == 0) {
        return desc->carried_field == NULL
                   ? ORR_OK
                   : ORR_FAIL(ORR_INVALID, "the join has a `carried_field`, but no `carried`");
    }
    ORR_TRY(orr_find_record(schema, desc->carried, &record));
    /* A copy of the handle would dangle once a batch had edited the list. */
    if (record->item != NULL) {
        return ORR_FAIL(ORR_INVALID, "%s is a list, which a join cannot carry; read it by id",
                        record->name);
    }
    const orr_field *field =
        desc->carried_field != NULL ? orr_record_field(record, desc->carried_field) : NULL;
    if (desc->carried_field != NULL && field == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "%s has no field %s to carry", record->name,
                        desc->carried_field);
    }
    plan->carried_offset = field != NULL ? field->offset : 0;
    plan->carried_size = field != NULL ? field->size : record->size;
    return ORR_OK;
}

orr_status orr_join_plan_read(const orr_query_state *query, const orr_join_desc *desc,
                              orr_join_plan *plan, orr_access *access)
{
    orr_join_desc *ours = &plan->desc;
    ORR_TRY(ORR_SIZED_READ(orr_join_desc, ours, desc));
    ORR_TRY(orr_check_flags(ours->flags, ORR_JOIN_IN_ORDER, "the join"));
    if (ours->kind > ORR_JOIN_PAIRS) {
        return ORR_FAIL(ORR_INVALID,
                        "the join's kind, %u, is neither ORR_JOIN_NEIGHBOURS nor ORR_JOIN_PAIRS",
                        ours->kind);
    }
    if (!(ours->radius >= 0 && ours->radius <= DBL_MAX)) {
        return ORR_FAIL(ORR_INVALID, "the join's radius is %s",
                        isnan(ours->radius) ? "NaN"
                        : ours->radius < 0  ? "negative"
                                            : "infinite");
    }
    ours->other = ours->other != 0 ? ours->other : ours->component;
    const orr_schema *schema = orr_versions_schema(query->owner->versions);
    const orr_component read[] = {ours->component, ours->other,
                                  ours->carried != 0 ? ours->carried : ours->other};
    for (size_t at = 0; at < ORR_COUNT_OF(read); at++) {
        const orr_record *record;
        ORR_TRY(orr_find_record(schema, read[at], &record));
        if (!orr_bitset_has(&access->writes, read[at])) {
            orr_bitset_add(&access->reads, read[at]);
        }
    }
    return check_written_once(query, schema);
}

/* `index` is of the enabled rows. */
static orr_join_side side_of(const orr_spatial_index *index, orr_rows_wanted rows)
{
    const orr_spatial_index *twin = orr_spatial_twin(index);
    const bool has_both = rows == ORR_ALL_ROWS && orr_rtree_rows(twin->tree) > 0;
    return (orr_join_side){.index = rows == ORR_DISABLED_ROWS ? twin : index,
                           .twin_tree = has_both ? twin->tree : NULL};
}

/* Of a table that has the side's component. */
static bool has_rows_in(const orr_join_side *side, const orr_table *table)
{
    return table->count > 0 &&
           (side->twin_tree != NULL || orr_table_is_among(table, side->index->base.rows));
}

static orr_status find_grid(orr_join_side *side, double radius, orr_pool *pool)
{
    return side->twin_tree != NULL
               ? orr_spatial_grid_of_twins(side->index, radius, pool, &side->grid)
               : orr_spatial_grid(side->index, radius, pool, &side->grid);
}

static orr_status find_sides(const orr_query_state *query, orr_join_plan *plan)
{
    const orr_state *state = query->owner->versions->state;
    orr_spatial_index *own, *other;
    ORR_TRY(orr_state_tree(state, plan->desc.component, &own));
    ORR_TRY(orr_state_tree(state, plan->desc.other, &other));
    if (own->config.format.dimensions != other->config.format.dimensions) {
        return ORR_FAIL(ORR_INVALID, "%s is %dD and %s is %dD, so they cannot be joined",
                        own->base.record->name, own->config.format.dimensions,
                        other->base.record->name, other->config.format.dimensions);
    }
    const orr_schema *schema = orr_world_schema(&state->world);
    plan->other_rows = ORR_ENABLED_ROWS;
    if (plan->desc.filter != NULL) {
        ORR_TRY(orr_filter_read_present(schema, other->base.record, plan->desc.filter,
                                        &plan->filter, &plan->other_rows));
    }
    const orr_rows_wanted own_rows = (orr_rows_wanted)(ORR_ALL_ROWS & ~query->match.passed_over);
    /* A pair that both sides could list is given once only if they share a grid. */
    const orr_rows_wanted shared =
        own == other && (own_rows & plan->other_rows) ? own_rows | plan->other_rows : 0;
    plan->join = (orr_spatial_join){
        .own = side_of(own, own_rows | shared),
        .other = side_of(other, plan->other_rows | shared),
        .is_pairs = plan->desc.kind == ORR_JOIN_PAIRS,
        .radius = fabs(plan->desc.radius),
        .limit = plan->filter.limit != 0 ? plan->filter.limit : SIZE_MAX,
        .is_by_id = (plan->filter.flags & (ORR_ID_ORDER | ORR_COUNT_ONLY)) == ORR_ID_ORDER,
        .only_counts = plan->filter.flags & ORR_COUNT_ONLY};
    return find_carried(schema, plan);
}

static orr_status choose_own(const orr_query_state *query, orr_join_plan *plan)
{
    orr_join_side *own = &plan->join.own;
    const orr_table_list *tables = &own->index->component->tables;
    bool takes_all = !query->filters_changes;
    for (size_t at = 0; at < tables->count; at++) {
        const orr_table *table = tables->items[at];
        takes_all &= !has_rows_in(own, table) || orr_match_accepts(&query->match, table);
    }
    if (takes_all) {
        return ORR_OK;
    }
    ORR_TRY(ORR_VEC_EXTEND(own->index->heap, &plan->own_part, own->grid->end));
    own->takes_part = plan->own_part.items;
    orr_chunk_walk walk = {.since = query->last_run};
    for (orr_row_range rows; orr_query_next_chunk(query, &walk, &rows);) {
        const bool has_shapes = orr_column_find(own->index->base.values, rows.first) != NULL;
        for (uint32_t row = 0; has_shapes && row < rows.count; row++) {
            plan->own_part.items[orr_grid_place(own->grid, rows.first + row)] = true;
        }
    }
    return ORR_OK;
}

static bool may_match(const orr_join_plan *plan, const orr_table *table)
{
    return orr_table_is_among(table, plan->other_rows) &&
           (plan->desc.carried == 0 || orr_table_has(table, plan->desc.carried));
}

static orr_status choose_others(const orr_world *world, orr_join_plan *plan)
{
    orr_join_side *other = &plan->join.other;
    const orr_grid *grid = other->grid;
    const orr_filter *filter = &plan->filter;
    const orr_table_list *tables = &other->index->component->tables;
    bool takes_all = !orr_filter_needs_judging(filter) && filter->categories == 0;
    for (size_t at = 0; at < tables->count; at++) {
        const orr_table *table = tables->items[at];
        takes_all &= !has_rows_in(other, table) || may_match(plan, table);
    }
    if (takes_all) {
        return ORR_OK;
    }
    ORR_TRY(ORR_VEC_EXTEND(world->heap, &plan->other_part, grid->end));
    other->takes_part = plan->other_part.items;
    orr_callback_scope scope = {.heap = world->heap, .name = "a join's filter"};
    orr_callback_enter(&scope);
    for (uint32_t place = grid->first; place < grid->end; place++) {
        const orr_table *table = orr_world_table_at(world, grid->locations[place]);
        plan->other_part.items[place] =
            (filter->categories == 0 || (filter->categories & grid->categories[place])) &&
            may_match(plan, table) && orr_filter_accepts(filter, grid->entities[place], table);
    }
    orr_callback_leave(&scope);
    return ORR_OK;
}

static bool is_symmetric(const orr_spatial_join *join)
{
    const uint8_t *owns = join->own.takes_part;
    const uint8_t *others = join->other.takes_part;
    const orr_grid *grid = join->own.grid;
    bool same = join->is_pairs && grid == join->other.grid;
    for (uint32_t place = grid->first; same && owns != others && place < grid->end; place++) {
        same = (owns == NULL || owns[place]) == (others == NULL || others[place]);
    }
    return same;
}

typedef struct carrier {
    const orr_join_plan *plan;
    const orr_column *column;
} carrier;

static void carry_some(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const carrier *work = context;
    const orr_join_plan *plan = work->plan;
    const orr_join_side *other = &plan->join.other;
    const size_t first = other->grid->first + task * CARRIED_PER_TASK;
    orr_column_gather(work->column, plan->carried_offset, plan->carried_size,
                      other->grid->locations + first,
                      other->takes_part != NULL ? other->takes_part + first : NULL,
                      ORR_MIN(other->grid->end - first, CARRIED_PER_TASK),
                      plan->values + first * plan->carried_size);
}

orr_status orr_join_plan_complete(const orr_query_state *query, orr_pool *pool, orr_bytes *memory,
                                  orr_join_plan *plan)
{
    const orr_state *state = query->owner->versions->state;
    orr_spatial_join *join = &plan->join;
    ORR_TRY(find_sides(query, plan));
    ORR_TRY(find_grid(&join->other, join->radius, pool));
    ORR_TRY(find_grid(&join->own, join->radius, pool));
    ORR_TRY(choose_own(query, plan));
    ORR_TRY(choose_others(&state->world, plan));
    join->is_symmetric = is_symmetric(join);
    if (plan->carried_size > 0) {
        const orr_grid *grid = join->other.grid;
        /* The query keeps this memory, which is given back here once the world has shrunk. */
        ORR_VEC_RECYCLE(memory, 4 * (size_t)ORR_MAX(grid->end, ORR_PAGE_ROWS) * plan->carried_size);
        ORR_TRY(ORR_VEC_RESERVE(state->world.heap, memory, grid->end * plan->carried_size));
        plan->values = memory->items;
        carrier work = {plan, &state->world.components[plan->desc.carried]->values};
        orr_pool_run(pool, (grid->end - grid->first + CARRIED_PER_TASK - 1) / CARRIED_PER_TASK,
                     carry_some, &work);
    }
    return ORR_OK;
}

void orr_join_plan_free(orr_join_plan *plan)
{
    ORR_VEC_FREE(&plan->own_part);
    ORR_VEC_FREE(&plan->other_part);
}
