#include "spatial/spatial_index.h"

#include "schema/value.h"
#include "spatial/past/record.h"

#include <inttypes.h>

/* How the tree reads the component */

static orr_shape_rows read_rows(void *context, orr_row_range range, void *scratch)
{
    const orr_spatial_index *index = context;
    const orr_record *record = index->base.record;
    const uint8_t *values = orr_column_at(index->base.values, range.first);
    orr_shape_rows rows = {.shapes = values + record->spatial->offset,
                           .stride = record->size,
                           .categories =
                               record->category ? values + record->category->offset : NULL,
                           .category_stride = record->size};
    /* An entity with no transform is at the origin, where local space is world space. */
    const float *matrices =
        index->base.matrices ? orr_column_find(index->base.matrices, range.first) : NULL;
    if (matrices != NULL) {
        orr_shape_transform_rows(index->config.format, rows.shapes, rows.stride, matrices,
                                 range.count, scratch);
        rows.shapes = scratch;
        rows.stride = index->config.format.size;
    }
    return rows;
}

static void read_obbs(void *context, orr_row_range range, void *obbs)
{
    const orr_spatial_index *index = context;
    const orr_record *record = index->base.record;
    const uint8_t *values = orr_column_at(index->base.values, range.first);
    orr_obb_rows(index->config.format, values + record->spatial->offset, record->size,
                 orr_column_find(index->base.matrices, range.first), range.count, obbs);
}

/* What the tree would answer by for a value of the component. */
static void shape_of_value(const orr_spatial_index *index, const void *value,
                           const orr_matrix *matrix, orr_world_shape *world_shape)
{
    const orr_record *record = index->base.record;
    const orr_shape_format format = index->config.format;
    const uint8_t *shape = (const uint8_t *)value + record->spatial->offset;
    world_shape->category = UINT32_MAX;
    if (record->category != NULL) {
        memcpy(&world_shape->category, (const uint8_t *)value + record->category->offset,
               sizeof(uint32_t));
    }
    if (matrix != NULL) {
        orr_shape_transform(format, shape, matrix->m, world_shape->shape);
    } else {
        memcpy(world_shape->shape, shape, format.size);
    }
    if (index->config.has_obbs) {
        orr_obb_rows(format, shape, 0, matrix != NULL ? matrix->m : NULL, 1, world_shape->obb);
    }
}

/* The shared index */

static orr_rtree *tree_of(const orr_index *base)
{
    return ((const orr_spatial_index *)base)->tree;
}

static void destroy(orr_index *base)
{
    orr_past_recorder_destroy(((orr_spatial_index *)base)->recorder);
    orr_grid_cache_free(((orr_spatial_index *)base)->grids);
    orr_rtree_destroy(tree_of(base));
}

static bool differs(const orr_index *base, const void *a, const void *b)
{
    return orr_field_differs(base->field, a, b) || orr_field_differs(base->record->category, a, b);
}

static orr_status reserve(orr_index *base, size_t inserts, size_t updates)
{
    return orr_rtree_reserve(tree_of(base), inserts, updates);
}

static void remove_rows(orr_index *base, const orr_vec32 *locations)
{
    orr_rtree_remove_many(tree_of(base), locations->items, locations->count);
}

static void update(orr_index *base, uint32_t location)
{
    orr_rtree_update(tree_of(base), location);
}

static void insert_rows(orr_index *base, const orr_row_ranges *rows)
{
    orr_rtree_insert(tree_of(base), rows->items, rows->count);
}

static void relocate(orr_index *base, uint32_t location)
{
    orr_rtree_relocate(tree_of(base), location);
}

/* For a copy of another handle's world, where nobody is there to ask for a rebuild. */
static orr_status place_again(orr_rtree *tree, const orr_row_ranges *rows)
{
    for (size_t at = 0; at < rows->count; at++) {
        const orr_row_range range = rows->items[at];
        for (uint32_t location = range.first; location < range.first + range.count; location++) {
            if (orr_rtree_row_state(tree, location) != ORR_ROW_CURRENT) {
                ORR_TRY(orr_rtree_reserve(tree, 0, 1));
                orr_rtree_update(tree, location);
            }
        }
    }
    return ORR_OK;
}

/* The fat-AABB maintenance pass. */
static ORR_NOINLINE orr_status follow_rows(orr_index *base, const orr_row_ranges *rows,
                                           const orr_logger *logger, orr_fence_stats *stats)
{
    const char *component = base->record->name;
    orr_rtree_report report = {0};
    if (base->follows == ORR_FOLLOWS_NOTHING) {
        return place_again(tree_of(base), rows);
    }
    ORR_TRY(orr_rtree_maintain(tree_of(base), rows->items, rows->count, &report));
    stats->checked += report.checked;
    stats->escaped += report.escaped;
    if (stats->invalid == 0 && report.invalid > 0) {
        stats->invalid_entity = report.invalid_entities[0];
    }
    stats->invalid += report.invalid;
    for (size_t at = 0; report.newly_invalid && at < ORR_MIN(report.invalid, ORR_NAMED_INVALID);
         at++) {
        orr_log(logger, ORR_LOG_WARNING,
                "%s.%s of entity %" PRIu64 " is NaN, infinite or inverted, so no search finds it",
                component, base->field->name, report.invalid_entities[at]);
    }
    if (report.margin_too_small) {
        orr_log(logger, ORR_LOG_INFO,
                "most entities leave their fat box of %s.%s at every tick; a margin above %g, of "
                "several ticks' movement, would make the fence faster",
                component, base->field->name, base->field->margin);
    }
    return ORR_OK;
}

static orr_status refresh(orr_index *base, const orr_row_ranges *rows, const orr_logger *logger,
                          orr_fence_stats *stats)
{
    /* As for most twins, at every fence. */
    return rows->count > 0 ? follow_rows(base, rows, logger, stats) : ORR_OK;
}

static orr_status rebuild(orr_index *base, const orr_row_ranges *rows)
{
    orr_spatial_index *index = (orr_spatial_index *)base;
    orr_past_recorder *recorder =
        (base->rows == ORR_ENABLED_ROWS ? index : orr_spatial_twin(index))->recorder;
    index->rebuilds++;
    if (recorder != NULL) {
        recorder->stamp = 0; /* Static rows are placed by values that were written long ago. */
    }
    /* Packing even no rows takes memory, and most twins never have any. */
    if (rows->count == 0 && orr_rtree_rows(tree_of(base)) == 0) {
        return ORR_OK;
    }
    return orr_rtree_rebuild(tree_of(base), rows->items, rows->count);
}

static size_t shrink(orr_index *base)
{
    orr_grid_cache_clear(((orr_spatial_index *)base)->grids);
    return orr_rtree_shrink(tree_of(base));
}

static void validate_row(const orr_spatial_index *index, uint32_t location,
                         const orr_problem_sink *problems)
{
    const char *component = index->base.record->name;
    const char *field = index->base.field->name;
    const orr_entity entity = *(const orr_entity *)orr_column_at(index->ids, location);
    const orr_row_state state = orr_rtree_row_state(index->tree, location);
    if (state == ORR_ROW_INVALID) {
        orr_set_message("%s.%s of entity %" PRIu64 " is NaN, infinite or inverted", component,
                        field, entity);
        problems->report(problems->context, ORR_PROBLEM_INVALID_BOUNDS, entity);
    } else if (state != ORR_ROW_CURRENT && index->base.follows != ORR_FOLLOWS_FENCES) {
        const bool is_dynamic = index->config.is_dynamic;
        orr_set_message("%s.%s of entity %" PRIu64
                        " has changed since it was placed in its %s tree; "
                        "reindex %s to place it again",
                        component, field, entity, is_dynamic ? "dynamic" : "static", component);
        problems->report(problems->context, is_dynamic ? ORR_PROBLEM_DAMAGE : ORR_PROBLEM_MOVED,
                         entity);
    }
}

static orr_status validate(const orr_index *base, const orr_row_ranges *rows,
                           const orr_problem_sink *problems)
{
    const orr_spatial_index *index = (const orr_spatial_index *)base;
    size_t count = 0;
    const orr_status status = orr_rtree_validate(index->tree);
    if (status != ORR_OK) {
        return ORR_FAIL(status, "%s: %s", base->record->name, orr_error_message());
    }
    for (size_t at = 0; at < rows->count; at++) {
        for (uint32_t row = 0; row < rows->items[at].count; row++, count++) {
            validate_row(index, rows->items[at].first + row, problems);
        }
    }
    if (count != orr_rtree_rows(index->tree)) {
        return ORR_FAIL(ORR_CORRUPT, "the tree of %s has %zu rows for %zu entities",
                        base->record->name, orr_rtree_rows(index->tree), count);
    }
    if (index->recorder != NULL && orr_past_validate(&index->recorder->past) != ORR_OK) {
        return ORR_FAIL(ORR_CORRUPT, "%s: %s", base->record->name, orr_error_message());
    }
    return ORR_OK;
}

/* Private entries are a shape set, which finds an entity by itself and needs no note. */

static orr_status create_private(orr_heap *heap, const orr_index *base, void **entries)
{
    orr_shape_set *set;
    ORR_TRY(orr_shape_set_create(heap, &((const orr_spatial_index *)base)->config, &set));
    *entries = set;
    return ORR_OK;
}

static orr_status put_private(void *entries, const orr_index *base, orr_entity entity,
                              orr_entry_source source, uint64_t *note)
{
    (void)note;
    orr_world_shape world_shape;
    if (source.value != NULL) {
        shape_of_value((const orr_spatial_index *)base, source.value, source.matrix, &world_shape);
    } else if (!orr_rtree_indexed_shape(tree_of(source.is_in_twin ? base->twin : base),
                                        source.location, &world_shape)) {
        orr_shape_set_remove(entries, entity);
        return ORR_OK;
    }
    return orr_shape_set_put(entries, entity, &world_shape);
}

static void remove_private(void *entries, orr_entity entity, uint64_t note)
{
    (void)note;
    orr_shape_set_remove(entries, entity);
}

static void destroy_private(void *entries)
{
    orr_shape_set_destroy(entries);
}

const orr_index_kind orr_spatial_index_kind = {
    .destroy = destroy,
    .differs = differs,
    .reserve = reserve,
    .remove = remove_rows,
    .update = update,
    .insert = insert_rows,
    .relocate = relocate,
    .refresh = refresh,
    .rebuild = rebuild,
    .shrink = shrink,
    .validate = validate,
    .private_entries = {create_private, put_private, remove_private, destroy_private},
};

static orr_index_timing timing_of(const orr_record *record)
{
    if (record->spatial->spatial == ORR_SPATIAL_STATIC) {
        return ORR_FOLLOWS_NOTHING;
    }
    return record->storage == ORR_VERSIONED ? ORR_FOLLOWS_COMMITS : ORR_FOLLOWS_FENCES;
}

/* Completes either twin. `table` has only its side columns. */
static orr_status plant(orr_spatial_index *index, const orr_world *world,
                        const orr_rtree_config *config, orr_rtree_table table)
{
    index->heap = world->heap;
    index->world = world;
    index->ids = &world->ids;
    index->slots = &world->slots;
    index->config = *config;
    table.entities = &world->ids.pages;
    table.read = read_rows;
    table.read_obbs = read_obbs;
    table.context = index;
    return orr_rtree_create(world->heap, config, &table, &index->tree);
}

/* What destroy() needs of a twin that has just been allocated, or is NULL. */
static orr_status start(orr_spatial_index *index, const orr_component_data *component)
{
    if (index == NULL) {
        return ORR_NO_MEMORY;
    }
    index->component = component;
    index->grids = &index->own_grids;
    pthread_mutex_init(&index->grids->mutex, NULL);
    return ORR_OK;
}

static orr_status add_sides(orr_heap *heap, orr_component_data *component,
                            const orr_rtree_config *config, orr_rtree_table *table)
{
    uint32_t sizes[ORR_MAX_SIDE_COLUMNS];
    const uint32_t side_count = orr_rtree_side_columns(config, sizes);
    for (uint32_t at = 0; at < side_count; at++) {
        const orr_column *side = orr_component_add_side(heap, component, sizes[at]);
        if (side == NULL) {
            return ORR_NO_MEMORY;
        }
        table->sides[at] = &side->pages;
    }
    return ORR_OK;
}

orr_status orr_spatial_index_add(orr_world *world, orr_component_data *component,
                                 uint32_t vector_path, orr_pool *pool, orr_spatial_index **index)
{
    const orr_field *field = component->record->spatial;
    const bool is_local = field->space == ORR_SPACE_LOCAL;
    const orr_index head = {.kind = &orr_spatial_index_kind,
                            .field = field,
                            .matrices =
                                is_local ? &world->components[ORR_LOCAL_TO_WORLD]->values : NULL,
                            .follows = timing_of(component->record)};
    const orr_shape_format format = orr_shape_format_of(field->type);
    const orr_rtree_config config = {.format = format,
                                     .is_dynamic = field->spatial == ORR_SPATIAL_DYNAMIC,
                                     .has_categories = component->record->category != NULL,
                                     .has_obbs = is_local && format.kind == ORR_SHAPE_BOX,
                                     .margin = field->margin,
                                     .vector_path = vector_path,
                                     .pool = pool};
    orr_rtree_table table = {0};
    orr_spatial_index *made = orr_component_add_index(world->heap, component, head, sizeof *made);
    ORR_TRY(start(made, component));
    orr_spatial_index *twin = orr_component_add_twin(world->heap, &made->base, sizeof *twin);
    ORR_TRY(start(twin, component));
    ORR_TRY(add_sides(world->heap, component, &config, &table));
    ORR_TRY(plant(made, world, &config, table));
    ORR_TRY(plant(twin, world, &config, table));
    *index = made;
    return ORR_OK;
}

const orr_past *orr_spatial_past(const orr_spatial_index *index)
{
    return index->recorder != NULL ? &index->recorder->past : NULL;
}

uint64_t orr_spatial_past_edition(const orr_spatial_index *index)
{
    return index->past_editions + (index->recorder != NULL ? index->recorder->past.edition : 0);
}

orr_status orr_spatial_keep_past(orr_spatial_index *index, uint32_t ticks, double teleport_distance)
{
    const orr_past *past = orr_spatial_past(index);
    orr_past_recorder *made = NULL;
    if (past != NULL && past->ticks == ticks && past->teleport_distance == teleport_distance) {
        return ORR_OK;
    }
    if (ticks > 0) {
        ORR_TRY(
            orr_past_recorder_create(index->heap, &index->config, ticks, teleport_distance, &made));
    }
    index->past_editions = orr_spatial_past_edition(index) + 1;
    orr_past_recorder_destroy(index->recorder);
    index->recorder = made;
    return ORR_OK;
}
