/* The model's changes: staging them, and what a commit must make of them. */
#include "tests/support/txn_model.h"

#include <stdlib.h>

enum { EVERYTHING = MODEL_BIT(SAMPLE_COMPONENT_END) - 1, MOST_SPAWNED = 1024 };

static const uint32_t archetypes[SAMPLE_ARCHETYPE_END] = {
    [TRADER] = MODEL_BIT(PURSE) | MODEL_BIT(SPOT),
    [WALKER] = MODEL_BIT(BODY) | MODEL_BIT(MOOD),
    [HAULER] = MODEL_BIT(PURSE) | MODEL_BIT(SITE) | MODEL_BIT(CARGO) | MODEL_BIT(BODY),
    [PLAYER] = MODEL_BIT(ACCOUNT)};

static void *per_cell(const txn_model *model, size_t size)
{
    void *memory = calloc((size_t)model->size, size);
    EXPECT(memory != NULL);
    return memory;
}

static model_txn *txn_at(txn_model *model, size_t at)
{
    return at < MODEL_TXNS ? &model->txns[at] : &model->iteration;
}

void model_init(txn_model *model, int size, uint64_t stream)
{
    *model = (txn_model){.rng = test_rng_start(stream), .size = size};
    model->results = ORR_INIT(orr_results);
    model->ids = per_cell(model, sizeof(orr_entity));
    model->cells = per_cell(model, sizeof(model_cell));
    model->candidate = per_cell(model, sizeof(model_cell));
    for (size_t at = 0; at <= MODEL_TXNS; at++) {
        txn_at(model, at)->view = per_cell(model, sizeof(model_cell));
        txn_at(model, at)->marks = per_cell(model, sizeof(model_marks));
    }
}

void model_free(txn_model *model)
{
    for (size_t at = 0; at <= MODEL_TXNS; at++) {
        free(txn_at(model, at)->view);
        free(txn_at(model, at)->marks);
    }
    free(model->ids);
    free(model->cells);
    free(model->candidate);
    orr_map_free(&model->cell_of);
    orr_results_free(&model->results);
}

sample_value model_random_value(txn_model *model)
{
    sample_value value;
    value.at[0] = (float)test_below(&model->rng, 32);
    value.at[1] = (float)test_below(&model->rng, 32);
    value.amount = (int32_t)test_below(&model->rng, (size_t)model->size) - 8;
    value.category = 1 + test_below(&model->rng, 7);
    return value;
}

sample_cargo model_bytes(sample_value value)
{
    sample_cargo cargo = {.value = value};
    memset(cargo.hold, value.amount, sizeof cargo.hold);
    return cargo;
}

orr_status model_presence(const model_cell *cell, orr_component component)
{
    return cell->has == 0 ? ORR_NO_ENTITY : model_has(cell, component) ? ORR_OK : ORR_NO_COMPONENT;
}

void model_begin(txn_model *model, model_txn *txn, orr_txn *real, uint32_t flags)
{
    *txn = (model_txn){real, flags, EVERYTHING, false, false, txn->view, txn->marks};
    for (int cell = 0; cell < model->size; cell++) {
        txn->view[cell] = model->cells[cell];
        txn->marks[cell] = (model_marks){.had = model->cells[cell].has};
    }
}

void model_rollback(model_txn *txn)
{
    orr_txn_rollback(txn->real);
    txn->real = NULL;
}

/* Staging */

static void stage(model_txn *txn, int cell, bool is_structural)
{
    txn->marks[cell].staged = txn->has_changes = true;
    txn->is_structural |= is_structural;
}

static void put(model_txn *txn, int cell, orr_component component, sample_value value)
{
    const bool is_new = !model_has(&txn->view[cell], component);
    stage(txn, cell, is_new || component == ORR_PARENT || model_is_in_place(component));
    txn->marks[cell].written |= MODEL_BIT(component);
    txn->marks[cell].added |= is_new ? MODEL_BIT(component) : 0;
    txn->view[cell].has |= MODEL_BIT(component);
    txn->view[cell].values[component] = value;
}

static void drop(model_txn *txn, int cell, uint32_t components)
{
    stage(txn, cell, true);
    txn->marks[cell].written &= ~components;
    txn->marks[cell].added &= ~components;
    txn->view[cell].has &= ~components;
}

static bool is_free(const txn_model *model, int cell)
{
    bool used = model->cells[cell].has != 0;
    for (const model_txn *txn = model->txns; txn < model->txns + MODEL_TXNS; txn++) {
        const model_marks *marks = &txn->marks[cell];
        used |= txn->real != NULL && (marks->had != 0 || marks->staged || marks->read != 0);
    }
    return !used;
}

static void name_cell(txn_model *model, int cell, orr_entity entity)
{
    EXPECT_MSG(entity != ORR_NONE && entity >> 63 == 0 && !orr_map_find(&model->cell_of, entity),
               "the id %llu is given out twice, or is no id", (unsigned long long)entity);
    EXPECT_OK(orr_map_set(&model->heap, &model->cell_of, entity, (uint64_t)cell));
    model->ids[cell] = entity;
    for (size_t at = 0; at < MODEL_TXNS; at++) {
        model->txns[at].marks[cell].changed_since = 0;
    }
}

/* Stages values for a new column, and gives its bytes, which the caller frees. */
static void *fill_column(txn_model *model, model_txn *txn, orr_component component,
                         const int *cells, size_t count)
{
    const size_t size = sample_size(component);
    uint8_t *bytes = malloc(count * size + 1);
    EXPECT(bytes != NULL);
    for (size_t row = 0; row < count; row++) {
        const sample_cargo cargo = model_bytes(model_random_value(model));
        put(txn, cells[row], component, cargo.value);
        memcpy(bytes + row * size, &cargo, size);
    }
    return bytes;
}

void model_spawn(txn_model *model, model_txn *txn, orr_archetype archetype, size_t count)
{
    int cells[MOST_SPAWNED];
    orr_entity entities[MOST_SPAWNED];
    orr_values columns[SAMPLE_COMPONENT_END];
    size_t found = 0;
    size_t column_count = 0;
    for (int cell = 0; cell < model->size && found < ORR_MIN(count, MOST_SPAWNED); cell++) {
        if (is_free(model, cell)) {
            cells[found++] = cell;
            txn->view[cell] = (model_cell){.has = MODEL_ALIVE | archetypes[archetype]};
            txn->marks[cell].written = txn->marks[cell].added = archetypes[archetype];
            stage(txn, cell, true);
        }
    }
    for (orr_component component = PURSE; component < SAMPLE_COMPONENT_END; component++) {
        if ((archetypes[archetype] & MODEL_BIT(component)) && test_below(&model->rng, 4) > 0) {
            columns[column_count++] =
                (orr_values){component, (uint32_t)sample_size(component),
                             fill_column(model, txn, component, cells, found)};
        }
    }
    EXPECT_OK(found == 1 && column_count == 0
                  ? orr_spawn(txn->real, archetype, entities)
                  : orr_spawn_many(txn->real, archetype, found, columns, column_count, entities));
    for (size_t row = 0; row < found; row++) {
        name_cell(model, cells[row], entities[row]);
    }
    while (column_count > 0) {
        free((void *)columns[--column_count].values);
    }
}

/* With a bound, since a commit's candidate may have a cycle. */
static bool is_within(const txn_model *model, const model_cell *cells, int cell, int root)
{
    for (int left = model->size; left > 0 && cell != root && cell != MODEL_NO_CELL; left--) {
        cell = model_parent(&cells[cell]);
    }
    return cell == root;
}

void model_destroy(txn_model *model, model_txn *txn, int cell, uint32_t flags)
{
    const bool keeps = flags & ORR_KEEP_CHILDREN;
    const orr_status wanted =
        keeps && model_is_iterating(model) ? ORR_ITERATING : model_presence(&txn->view[cell], 0);
    EXPECT_STATUS(orr_destroy(txn->real, model->ids[cell], flags), wanted);
    if (wanted != ORR_OK) {
        return;
    }
    drop(txn, cell, EVERYTHING);
    for (bool again = true; again;) {
        again = false;
        for (int child = 0; child < model->size; child++) {
            const int parent = model_parent(&txn->view[child]);
            if (parent != MODEL_NO_CELL && txn->view[parent].has == 0) {
                drop(txn, child, keeps ? MODEL_BIT(ORR_PARENT) : EVERYTHING);
                again = true;
            }
        }
    }
}

void model_add(txn_model *model, model_txn *txn, int cell, orr_component component)
{
    const orr_status presence = model_presence(&txn->view[cell], component);
    const bool is_given = test_below(&model->rng, 4) > 0;
    const sample_cargo cargo =
        model_bytes(is_given ? model_random_value(model) : (sample_value){0});
    EXPECT_STATUS(orr_add(txn->real, model->ids[cell], component, is_given ? &cargo : NULL,
                          is_given ? sample_size(component) : 0),
                  presence == ORR_OK             ? ORR_EXISTS
                  : presence == ORR_NO_COMPONENT ? ORR_OK
                                                 : presence);
    if (presence == ORR_NO_COMPONENT) {
        put(txn, cell, component, cargo.value);
    }
}

void model_remove(txn_model *model, model_txn *txn, int cell, orr_component component)
{
    const orr_status wanted = model_presence(&txn->view[cell], component);
    EXPECT_STATUS(orr_remove(txn->real, model->ids[cell], component), wanted);
    if (wanted == ORR_OK) {
        drop(txn, cell, MODEL_BIT(component));
    }
}

void model_set(txn_model *model, model_txn *txn, int cell, orr_component component)
{
    const orr_status wanted = model_presence(&txn->view[cell], component);
    const sample_cargo cargo = model_bytes(model_random_value(model));
    EXPECT_STATUS(orr_set(txn->real, model->ids[cell], component, &cargo, sample_size(component)),
                  wanted);
    if (wanted == ORR_OK) {
        put(txn, cell, component, cargo.value);
    }
}

void model_reparent(txn_model *model, model_txn *txn, int cell, int parent)
{
    parent = parent != MODEL_NO_CELL && model->ids[parent] != ORR_NONE ? parent : MODEL_NO_CELL;
    const bool detaches = parent == MODEL_NO_CELL;
    const orr_status wanted = txn->view[cell].has == 0 || (!detaches && txn->view[parent].has == 0)
                                  ? ORR_NO_ENTITY
                              : is_within(model, txn->view, parent, cell) ? ORR_CYCLE
                                                                          : ORR_OK;
    EXPECT_STATUS(
        orr_reparent(txn->real, model->ids[cell], detaches ? ORR_NONE : model->ids[parent], 0),
        wanted);
    if (wanted != ORR_OK) {
        return;
    }
    if (!detaches) {
        put(txn, cell, ORR_PARENT, (sample_value){.amount = parent});
    } else if (model_has(&txn->view[cell], ORR_PARENT)) {
        drop(txn, cell, MODEL_BIT(ORR_PARENT));
    } else {
        txn->marks[cell].read |= MODEL_BIT(ORR_PARENT);
    }
}

/* Committing */

static uint32_t dropped_by(const model_txn *txn, int cell)
{
    return txn->marks[cell].had & (~txn->view[cell].has | txn->marks[cell].added);
}

static bool overlaps_a_commit(const model_txn *txn, int cell)
{
    const model_marks *marks = &txn->marks[cell];
    uint32_t needed = txn->flags & ORR_TXN_VALIDATE_READS ? marks->read : 0;
    if (marks->staged && marks->had != 0) {
        const bool only_writes = marks->had == txn->view[cell].has && marks->written != 0;
        needed |= marks->written | dropped_by(txn, cell) | (only_writes ? 0 : MODEL_ALIVE);
    }
    return (needed & marks->changed_since) != 0;
}

static void apply(const model_txn *txn, int cell, model_cell *to)
{
    const model_marks *marks = &txn->marks[cell];
    const model_cell *view = &txn->view[cell];
    to->has = marks->had != view->has ? view->has : to->has;
    for (orr_component component = 0; component < SAMPLE_COMPONENT_END; component++) {
        if (marks->written & MODEL_BIT(component)) {
            to->values[component] = view->values[component];
        }
    }
    to->site_placed = marks->added & MODEL_BIT(SITE) ? view->values[SITE] : to->site_placed;
    to->body_indexed = marks->added & MODEL_BIT(BODY) ? view->values[BODY] : to->body_indexed;
}

static bool has_bad_link(const txn_model *model, const model_cell *cells, int cell)
{
    const int parent = model_parent(&cells[cell]);
    return parent != MODEL_NO_CELL &&
           (cells[parent].has == 0 || is_within(model, cells, parent, cell));
}

/* A status for each other entity with the cell's account: a conflict if it took that unseen. */
static uint32_t account_clashes(const txn_model *model, const model_txn *txn, int cell)
{
    const model_cell *cells = model->candidate;
    uint32_t statuses = 0;
    for (int other = 0; other < model->size; other++) {
        if (other != cell && model_has(&cells[other], ACCOUNT) &&
            cells[other].values[ACCOUNT].amount == cells[cell].values[ACCOUNT].amount) {
            const model_cell *seen = &txn->view[other];
            const bool is_unseen =
                !model_has(seen, ACCOUNT) ||
                seen->values[ACCOUNT].amount != cells[cell].values[ACCOUNT].amount;
            statuses |= MODEL_BIT(is_unseen ? ORR_CONFLICT : ORR_DUPLICATE);
        }
    }
    return statuses;
}

/* Gives a bit for each status that the commit may have, which is one unless several keys clash.
 * Leaves the world that it would make in `candidate`. */
static uint32_t predict(txn_model *model, const model_txn *txn)
{
    model_cell *cells = model->candidate;
    if (txn->is_structural && model_is_iterating(model)) {
        return MODEL_BIT(ORR_ITERATING);
    }
    for (int cell = 0; cell < model->size; cell++) {
        if (overlaps_a_commit(txn, cell)) {
            return MODEL_BIT(ORR_CONFLICT);
        }
        cells[cell] = model->cells[cell];
        apply(txn, cell, &cells[cell]);
    }
    uint32_t clashes = 0;
    for (int cell = 0; cell < model->size; cell++) {
        if (has_bad_link(model, cells, cell)) {
            return MODEL_BIT(ORR_CONFLICT);
        }
        if (txn->marks[cell].written & MODEL_BIT(ACCOUNT)) {
            clashes |= account_clashes(model, txn, cell);
        }
    }
    return clashes != 0 ? clashes : MODEL_BIT(ORR_OK);
}

static void tell_others(txn_model *model, const model_txn *txn, int cell)
{
    const model_marks *marks = &txn->marks[cell];
    const uint32_t toggled = marks->had ^ txn->view[cell].has;
    uint32_t changed = (marks->written & ~(MODEL_BIT(BODY) | MODEL_BIT(MOOD))) | marks->added;
    if (toggled != 0) {
        changed |= toggled & MODEL_ALIVE ? EVERYTHING : toggled | MODEL_ALIVE;
    }
    const int parents[] = {model_parent(&model->cells[cell]),
                           model_parent(&model->candidate[cell])};
    for (model_txn *other = model->txns; other < model->txns + MODEL_TXNS; other++) {
        if (other == txn) {
            continue;
        }
        other->marks[cell].changed_since |= changed;
        other->marks[cell].dropped_since |= dropped_by(txn, cell);
        for (size_t at = 0; at < 2 && (changed & MODEL_BIT(ORR_PARENT)); at++) {
            if (parents[at] != MODEL_NO_CELL) {
                other->marks[parents[at]].changed_since |= MODEL_CHILDREN;
            }
        }
    }
}

void model_commit(txn_model *model, model_txn *txn)
{
    const uint32_t allowed = txn->has_changes ? predict(model, txn) : MODEL_BIT(ORR_OK);
    const orr_status status = orr_txn_commit(txn->real, NULL);
    EXPECT_MSG(allowed & MODEL_BIT(status), "a commit gave %s \"%s\", not %s",
               orr_status_name(status), orr_error_message(),
               orr_status_name((orr_status)__builtin_ctz(allowed)));
    txn->real = NULL;
    model->outcomes[status] += txn->has_changes;
    for (int cell = 0; status == ORR_OK && cell < model->size; cell++) {
        if (txn->marks[cell].staged) {
            tell_others(model, txn, cell);
            model->cells[cell] = model->candidate[cell];
        }
    }
}
