/* The model's reads, each by looking at every cell. */
#include "tests/support/txn_model.h"

#include <math.h>
#include <stdlib.h>

typedef struct hit {
    double order;
    orr_entity entity;
} hit;

typedef struct hits {
    hit *items;
    size_t count;
} hits;

static hits no_hits(const txn_model *model)
{
    hits list = {malloc((size_t)model->size * sizeof(hit)), 0};
    EXPECT(list.items != NULL);
    return list;
}

static int compare_hits(const void *first, const void *second)
{
    const hit *a = first;
    const hit *b = second;
    if (a->order != b->order) {
        return a->order < b->order ? -1 : 1;
    }
    return (a->entity > b->entity) - (a->entity < b->entity);
}

/* Compares the results with the first `limit` of the hits in order, and frees those. */
static void expect_hits(const txn_model *model, hits list, size_t limit, bool descending)
{
    qsort(list.items, list.count, sizeof(hit), compare_hits);
    EXPECT_EQ(model->results.count, limit > 0 ? ORR_MIN(limit, list.count) : list.count);
    for (size_t at = 0; at < model->results.count; at++) {
        EXPECT_EQ(model->results.entities[at],
                  list.items[descending ? list.count - 1 - at : at].entity);
    }
    free(list.items);
}

static void expect_value(const txn_model *model, const model_txn *txn, int cell,
                         orr_component component, const void *bytes)
{
    const bool is_shared =
        model_is_in_place(component) && !(txn->marks[cell].written & MODEL_BIT(component));
    const sample_cargo wanted =
        model_bytes((is_shared ? model->cells : txn->view)[cell].values[component]);
    EXPECT_MSG(memcmp(bytes, &wanted, sample_size(component)) == 0,
               "component %u of entity %llu should have the amount %d", component,
               (unsigned long long)model->ids[cell], wanted.value.amount);
}

void model_get(txn_model *model, model_txn *txn, int cell, orr_component component)
{
    const bool waits =
        model_is_in_place(component) && model_is_iterating(model) && txn != &model->iteration;
    const orr_status wanted = waits ? ORR_ITERATING : model_presence(&txn->view[cell], component);
    sample_cargo cargo;
    if (!(txn->readable & MODEL_BIT(component))) {
        return;
    }
    EXPECT_STATUS(orr_get(txn->real, model->ids[cell], component, &cargo, sample_size(component)),
                  wanted);
    txn->marks[cell].read |= waits ? 0 : MODEL_BIT(component);
    if (wanted == ORR_OK) {
        expect_value(model, txn, cell, component, &cargo);
    }
}

static void expect_family(txn_model *model, model_txn *txn, int cell)
{
    const int parent = model_parent(&txn->view[cell]);
    orr_entity entity;
    EXPECT_OK(orr_parent_of(txn->real, model->ids[cell], &entity));
    EXPECT_EQ(entity, parent != MODEL_NO_CELL ? model->ids[parent] : ORR_NONE);
    txn->marks[cell].read |= MODEL_BIT(ORR_PARENT);
    hits children = no_hits(model);
    for (int child = 0; child < model->size; child++) {
        if (model_parent(&txn->view[child]) == cell) {
            children.items[children.count++] = (hit){0, model->ids[child]};
        }
    }
    EXPECT_OK(orr_children_of(txn->real, model->ids[cell], &model->results));
    expect_hits(model, children, 0, false);
    txn->marks[cell].read |= MODEL_CHILDREN;
}

void model_get_structure(txn_model *model, model_txn *txn, int cell)
{
    const orr_status wanted = model_presence(&txn->view[cell], 0);
    orr_component components[SAMPLE_COMPONENT_END];
    size_t count;
    EXPECT_STATUS(
        orr_components_of(txn->real, model->ids[cell], components, SAMPLE_COMPONENT_END, &count),
        wanted);
    txn->marks[cell].read |= MODEL_ALIVE;
    if (wanted == ORR_OK) {
        uint32_t has = MODEL_ALIVE;
        for (size_t at = 0; at < count; at++) {
            EXPECT(MODEL_BIT(components[at]) > has);
            has |= MODEL_BIT(components[at]);
        }
        EXPECT_EQ(has, txn->view[cell].has);
        expect_family(model, txn, cell);
    }
}

/* What a component's index knows a cell by, for this transaction, or NULL. */
static const sample_value *indexed(const txn_model *model, const model_txn *txn, int cell,
                                   orr_component component)
{
    const model_marks *marks = &txn->marks[cell];
    const model_cell *now = &model->cells[cell];
    if (!model_has(&txn->view[cell], component)) {
        return NULL;
    }
    if (component == BODY && !(marks->added & MODEL_BIT(BODY))) {
        return model_has(now, BODY) ? &now->body_indexed : NULL;
    }
    if (component == SITE && !((marks->added | marks->dropped_since) & MODEL_BIT(SITE))) {
        return &now->site_placed;
    }
    return &txn->view[cell].values[component];
}

static bool is_in_range(const orr_range *range, int32_t amount)
{
    const int32_t *low = range->low;
    const int32_t *high = range->high;
    return (low == NULL || amount >= *low + ((range->flags & ORR_ABOVE_LOW) != 0)) &&
           (high == NULL || amount <= *high - ((range->flags & ORR_BELOW_HIGH) != 0));
}

void model_find(txn_model *model, model_txn *txn, orr_component component)
{
    test_rng *rng = &model->rng;
    const int32_t low = model_random_value(model).amount;
    const int32_t high = low + (int32_t)test_below(rng, 30);
    orr_range range = ORR_INIT(orr_range, .low_size = sizeof low, .high_size = sizeof high);
    range.flags = test_below(rng, 8);
    range.low = test_below(rng, 4) ? &low : NULL;
    range.high = test_below(rng, 4) ? &high : NULL;
    range.limit = test_below(rng, 3) ? 0 : 5;
    if (!(txn->readable & MODEL_BIT(component))) {
        return;
    }
    hits list = no_hits(model);
    orr_entity lowest = UINT64_MAX;
    for (int cell = 0; cell < model->size; cell++) {
        const sample_value *value = indexed(model, txn, cell, component);
        if (value != NULL && is_in_range(&range, value->amount)) {
            list.items[list.count++] = (hit){value->amount, model->ids[cell]};
        }
        if (value != NULL && value->amount == low) {
            lowest = ORR_MIN(lowest, model->ids[cell]);
        }
    }
    EXPECT_OK(orr_find_range(txn->real, component, "amount", &range, &model->results));
    expect_hits(model, list, range.limit, range.flags & ORR_DESCENDING);
    orr_entity found;
    EXPECT_OK(orr_find(txn->real, component, "amount", &low, sizeof low, &found));
    EXPECT_EQ(found, lowest != UINT64_MAX ? lowest : ORR_NONE);
}

static orr_verdict keep_odd(void *context, orr_entity entity)
{
    (void)context;
    return entity % 2 ? ORR_KEEP : ORR_SKIP;
}

static orr_filter random_filter(txn_model *model, orr_component named[2])
{
    test_rng *rng = &model->rng;
    orr_filter filter = ORR_INIT(orr_filter, .required = &named[0], .excluded = &named[1]);
    for (size_t at = 0; at < 2; at++) {
        named[at] = ORR_PARENT + test_below(rng, SAMPLE_COMPONENT_END - ORR_PARENT);
    }
    filter.required_count = test_below(rng, 4) == 0;
    filter.excluded_count = test_below(rng, 4) == 0;
    filter.categories = test_below(rng, 3) ? 0 : test_below(rng, 8);
    filter.callback = test_below(rng, 5) ? NULL : keep_odd;
    return filter;
}

static bool passes(const orr_filter *filter, const model_cell *cell, orr_entity entity,
                   uint32_t category)
{
    return (filter->required_count == 0 || model_has(cell, filter->required[0])) &&
           (filter->excluded_count == 0 || !model_has(cell, filter->excluded[0])) &&
           (filter->categories == 0 || (filter->categories & category) != 0) &&
           (filter->callback == NULL || filter->callback(NULL, entity) == ORR_KEEP);
}

void model_search(txn_model *model, model_txn *txn, orr_component component)
{
    orr_component named[2];
    orr_filter filter = random_filter(model, named);
    const sample_value corner = model_random_value(model);
    const double min[] = {corner.at[0] - 8, corner.at[1] - 8};
    const double max[] = {min[0] + 18, min[1] + 18};
    const size_t nearest = test_below(&model->rng, 2) ? 1 + test_below(&model->rng, 9) : 0;
    if (!(txn->readable & MODEL_BIT(component))) {
        return;
    }
    filter.flags = nearest > 0 ? 0 : ORR_ID_ORDER;
    const orr_status status =
        nearest > 0 ? orr_search_nearest(txn->real, component, min, nearest, INFINITY, &filter,
                                         &model->results)
                    : orr_search_box(txn->real, component, min, max, &filter, &model->results);
    const bool waits = component == BODY && filter.callback != NULL && model_is_iterating(model) &&
                       txn != &model->iteration;
    EXPECT_STATUS(status, waits ? ORR_ITERATING : ORR_OK);
    if (waits) {
        return;
    }
    hits list = no_hits(model);
    for (int cell = 0; cell < model->size; cell++) {
        const sample_value *value = indexed(model, txn, cell, component);
        if (value == NULL ||
            !passes(&filter, &txn->view[cell], model->ids[cell], value->category)) {
            continue;
        }
        const double x = value->at[0] - min[0];
        const double y = value->at[1] - min[1];
        if (nearest > 0 || (x >= 0 && y >= 0 && x <= max[0] - min[0] && y <= max[1] - min[1])) {
            list.items[list.count++] = (hit){nearest > 0 ? x * x + y * y : 0, model->ids[cell]};
        }
    }
    expect_hits(model, list, nearest, false);
}

static bool matches(const model_cell *cell, const orr_term *terms)
{
    return model_has(cell, terms[0].component) && !model_has(cell, terms[2].component);
}

static int expect_row(const txn_model *model, const model_txn *txn, orr_batch *batch,
                      const orr_term *terms, size_t row)
{
    const orr_entity entity = orr_batch_entities(batch)[row];
    const uint64_t *known = orr_map_find(&model->cell_of, entity);
    EXPECT(known != NULL && model->ids[*known] == entity);
    const int cell = (int)*known;
    EXPECT(matches(&txn->view[cell], terms));
    for (size_t term = 0; term < 2; term++) {
        const orr_component component = terms[term].component;
        const uint8_t *column = orr_batch_read(batch, term);
        EXPECT_EQ(column != NULL, model_has(&txn->view[cell], component));
        if (column != NULL) {
            EXPECT((uintptr_t)column % 64 == 0);
            expect_value(model, txn, cell, component, column + row * sample_size(component));
        }
    }
    return cell;
}

void model_iterate(txn_model *model, const model_txn *txn, orr_batch *batch, const orr_term *terms)
{
    uint8_t *visits = calloc((size_t)model->size, 1);
    EXPECT(visits != NULL);
    while (orr_batch_next(batch)) {
        EXPECT(orr_batch_count(batch) > 0);
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            visits[expect_row(model, txn, batch, terms, row)]++;
        }
    }
    for (int cell = 0; cell < model->size; cell++) {
        EXPECT_EQ(visits[cell], matches(&txn->view[cell], terms));
    }
    free(visits);
}
