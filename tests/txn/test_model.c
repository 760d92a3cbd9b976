/* The whole database against a copied model, with several transactions interleaved on one thread.
 */
#include "tests/support/txn_model.h"

#define ONE_OF(rng, ...)                                                                           \
    ((const uint32_t[]){                                                                           \
        __VA_ARGS__})[test_below((rng), sizeof((const uint32_t[]){__VA_ARGS__}) / 4)]

typedef struct run {
    txn_model model;
    const char *path; /* NULL in memory. */
    size_t burst;     /* The most entities that one step changes. */
    bool is_shrinking;
    bool is_gentle[MODEL_TXNS]; /* It only writes versioned values. */
    bool has_unfenced_writes;
    orr_term terms[5]; /* Of the open iteration. */
    orr_query *query;
    orr_batch *batch;
    size_t overlaid_commits;
    uint64_t most_chunks;
} run;

static orr_component any_component(test_rng *rng)
{
    return PURSE + test_below(rng, SAMPLE_COMPONENT_END - PURSE);
}

static orr_component versioned_component(test_rng *rng)
{
    return PURSE + test_below(rng, BODY - PURSE);
}

/* Mostly one that has the component. */
static int pick(txn_model *model, const model_txn *txn, orr_component component)
{
    int cell = (int)test_below(&model->rng, (size_t)model->size);
    for (int left = test_below(&model->rng, 8) ? 40 : 0;
         left > 0 && !model_has(&txn->view[cell], component); left--) {
        cell = (int)test_below(&model->rng, (size_t)model->size);
    }
    return cell;
}

/* Gives the terms that model_iterate() reads, and then the first two again by id. */
static orr_query *random_query(run *self, orr_term terms[5], bool may_wait)
{
    test_rng *rng = &self->model.rng;
    orr_query *query;
    for (size_t at = 0; at < 2; at++) {
        const orr_component component = may_wait ? any_component(rng) : versioned_component(rng);
        terms[at] = (orr_term){component, at == 0 ? ORR_READ : ORR_OPTIONAL};
        terms[3 + at] = (orr_term){component, ORR_BY_ID};
    }
    terms[2] = (orr_term){ONE_OF(rng, ORR_PARENT, FLAG, MOOD, ORR_LOCAL_TRANSFORM), ORR_WITHOUT};
    EXPECT_OK(orr_query_create(self->model.db,
                               &ORR_INIT(orr_query_desc, .terms = terms, .term_count = 5), &query));
    return query;
}

static void iterate_in(run *self, model_txn *txn)
{
    orr_term terms[5];
    orr_query *query = random_query(self, terms, !model_is_iterating(&self->model));
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(query, txn->real, &batch));
    model_iterate(&self->model, txn, batch, terms);
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
}

static void read_something(run *self, model_txn *txn)
{
    txn_model *model = &self->model;
    test_rng *rng = &model->rng;
    const orr_component component = any_component(rng);
    const uint32_t kind = test_below(rng, 10);
    if (kind < 2) {
        model_get(model, txn, pick(model, txn, component), component);
    } else if (kind < 4) {
        const int cell = pick(model, txn, ORR_PARENT);
        const int parent = model_parent(&txn->view[cell]);
        model_get_structure(model, txn, kind == 2 && parent != MODEL_NO_CELL ? parent : cell);
    } else if (kind < 6) {
        model_find(model, txn, ONE_OF(rng, PURSE, ACCOUNT, BODY));
    } else if (kind < 9) {
        model_search(model, txn, ONE_OF(rng, SPOT, SITE, BODY));
    } else if (txn != &model->iteration) {
        iterate_in(self, txn);
    }
}

static void restructure(run *self, model_txn *txn, uint32_t kind, orr_component component)
{
    txn_model *model = &self->model;
    test_rng *rng = &model->rng;
    const int cell = pick(model, txn, kind < 2 ? component : 0);
    if (kind < 2) {
        model_remove(model, txn, cell, component);
    }
    if (kind >= 1 && kind < 4) {
        model_add(model, txn, cell, component);
    } else if (kind >= 4 && kind < 7) {
        model_reparent(model, txn, cell, kind > 4 ? pick(model, txn, 0) : MODEL_NO_CELL);
    } else if (kind >= 7) {
        model_destroy(model, txn, cell, ONE_OF(rng, 0, ORR_KEEP_CHILDREN));
    }
}

static void change_something(run *self, model_txn *txn, bool is_gentle)
{
    txn_model *model = &self->model;
    test_rng *rng = &model->rng;
    const orr_component component = is_gentle ? versioned_component(rng) : any_component(rng);
    const size_t count = 1 + (test_below(rng, 3) ? 0 : test_below(rng, self->burst));
    const uint32_t kind = is_gentle ? 8 : test_below(rng, 16);
    if (kind >= 12 && !self->is_shrinking) {
        const orr_archetype archetype = ONE_OF(rng, 0, TRADER, WALKER, HAULER, HAULER, PLAYER);
        model_spawn(model, txn, archetype, archetype == PLAYER ? 1 : 2 * count - 1);
        return;
    }
    for (size_t left = component == ACCOUNT ? ORR_MIN(count, 2) : count; left > 0; left--) {
        if (kind >= 8 && kind < 12) {
            model_set(model, txn, pick(model, txn, component), component);
        } else {
            restructure(self, txn, kind, component);
        }
    }
}

static void step_transaction(run *self, size_t number)
{
    txn_model *model = &self->model;
    model_txn *txn = &model->txns[number];
    const uint32_t roll = test_below(&model->rng, 100);
    /* The first lasts long, so that it falls many commits behind. */
    const uint32_t ending = number == 0 ? 3 : 22;
    if (txn->real == NULL) {
        const uint32_t flags = ONE_OF(&model->rng, 0, 0, 0, ORR_TXN_VALIDATE_READS);
        model_begin(model, txn, sample_begin(model->db, flags), flags);
        self->is_gentle[number] = roll < (model_is_iterating(model) ? 85 : 15);
    } else if (roll == 0) {
        model_rollback(txn);
    } else if (roll < ending) {
        const size_t before = model->outcomes[ORR_OK];
        model_commit(model, txn);
        self->overlaid_commits += model_is_iterating(model) ? model->outcomes[ORR_OK] - before : 0;
    } else if (roll < 55) {
        change_something(self, txn, self->is_gentle[number]);
    } else {
        read_something(self, txn);
    }
}

static void open_iteration(run *self)
{
    txn_model *model = &self->model;
    self->query = random_query(self, self->terms, true);
    EXPECT_OK(orr_batch_open(self->query, NULL, &self->batch));
    model_begin(model, &model->iteration, orr_batch_txn(self->batch), ORR_TXN_READ_ONLY);
    model->iteration.readable =
        MODEL_BIT(self->terms[0].component) | MODEL_BIT(self->terms[1].component);
}

/* Its rows are read last, when the most commits have passed them by. */
static void close_iteration(run *self)
{
    model_iterate(&self->model, &self->model.iteration, self->batch, self->terms);
    EXPECT_OK(orr_batch_close(self->batch));
    orr_query_destroy(self->query);
    self->model.iteration.real = NULL;
}

/* Some chunks are left alone, so that a checkpoint has to tell them apart. */
static void write_in_place(run *self)
{
    txn_model *model = &self->model;
    const orr_component component = ONE_OF(&model->rng, BODY, BODY, MOOD);
    orr_query *query = sample_query(model->db, component, ORR_WRITE);
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        sample_value *values = test_below(&model->rng, 2) ? orr_batch_write(batch, 0) : NULL;
        for (size_t row = 0; values != NULL && row < orr_batch_count(batch); row += 2) {
            const uint64_t *cell = orr_map_find(&model->cell_of, orr_batch_entities(batch)[row]);
            values[row] = model->cells[*cell].values[component] = model_random_value(model);
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
    self->has_unfenced_writes |= component == BODY;
}

static void catch_indexes_up(txn_model *model, bool bodies, bool sites)
{
    for (model_cell *cell = model->cells; cell < model->cells + model->size; cell++) {
        cell->body_indexed = bodies ? cell->values[BODY] : cell->body_indexed;
        cell->site_placed = sites ? cell->values[SITE] : cell->site_placed;
    }
}

static bool has_left_its_site(const model_cell *cell)
{
    const sample_value *now = &cell->values[SITE];
    const sample_value *placed = &cell->site_placed;
    return model_has(cell, SITE) && (now->at[0] != placed->at[0] || now->at[1] != placed->at[1] ||
                                     now->category != placed->category);
}

static void expect_moved_site(void *context, const orr_problem *problem)
{
    const txn_model *model = context;
    const uint64_t *cell = orr_map_find(&model->cell_of, problem->entity);
    EXPECT_MSG(cell != NULL && has_left_its_site(&model->cells[*cell]) &&
                   problem->kind == ORR_PROBLEM_MOVED && strstr(problem->message, "Site"),
               "%s", problem->message);
}

static void check_whole(run *self)
{
    txn_model *model = &self->model;
    size_t alive = 0;
    size_t links = 0;
    bool has_moved = false;
    for (const model_cell *cell = model->cells; cell < model->cells + model->size; cell++) {
        alive += cell->has != 0;
        links += model_has(cell, ORR_PARENT);
        has_moved |= has_left_its_site(cell);
    }
    EXPECT_STATUS(orr_check(model->db, expect_moved_site, model), has_moved ? ORR_CORRUPT : ORR_OK);
    const orr_stats stats = test_stats(model->db);
    EXPECT_EQ(stats.entities, alive);
    EXPECT_EQ(stats.parent_links, links);
    self->most_chunks = ORR_MAX(self->most_chunks, stats.chunks);
    if (alive * 10 > (size_t)model->size * 7 || alive * 10 < (size_t)model->size) {
        self->is_shrinking = alive * 2 > (size_t)model->size;
    }
}

/* A second handle loads what a crash would leave: the last checkpoint and the journal after it. */
static void compare_with_disk(const run *self)
{
    orr_db *db = self->model.db;
    EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    orr_db *reader = sample_open(self->path, &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY));
    EXPECT(sample_row_order(reader) == sample_row_order(db));
    EXPECT(self->has_unfenced_writes || test_hash(reader) == test_hash(db));
    EXPECT_OK(orr_close(reader));
}

static void open_database(run *self)
{
    self->model.db = sample_open(self->path, &ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC,
                                                       .workers = 2, .journal_bytes = 1 << 20));
}

static void reopen(run *self)
{
    txn_model *model = &self->model;
    const uint64_t hash = test_hash(model->db);
    const uint64_t order = sample_row_order(model->db);
    EXPECT_OK(orr_close(model->db));
    open_database(self);
    EXPECT(test_hash(model->db) == hash && sample_row_order(model->db) == order);
    for (size_t at = 0; at < MODEL_TXNS; at++) {
        model->txns[at].real = NULL;
    }
    for (int cell = 0; cell < model->size; cell++) {
        model->cells[cell].values[MOOD] = (sample_value){0};
    }
    catch_indexes_up(model, true, true);
    self->has_unfenced_writes = false;
}

static void step_database(run *self)
{
    txn_model *model = &self->model;
    const uint32_t roll = test_below(&model->rng, 100);
    if (roll < 12) {
        open_iteration(self);
        return;
    }
    if (roll < 30) {
        write_in_place(self);
    } else if (roll < 55) {
        EXPECT_OK(orr_fence(model->db, NULL));
        catch_indexes_up(model, true, false);
        self->has_unfenced_writes = false;
    } else if (roll < 65) {
        EXPECT_OK(orr_reindex(model->db, SITE));
        catch_indexes_up(model, false, true);
    } else if (roll < 73 && self->path != NULL) {
        compare_with_disk(self);
    } else if (roll < 76 && self->path != NULL) {
        reopen(self);
    }
    check_whole(self);
}

static void step(run *self)
{
    txn_model *model = &self->model;
    const uint32_t roll = test_below(&model->rng, 100);
    if (!model_is_iterating(model) && roll < 4) {
        step_database(self);
    } else if (model_is_iterating(model) && roll < 1) {
        close_iteration(self);
    } else if (model_is_iterating(model) && roll < 15) {
        read_something(self, &model->iteration);
    } else {
        step_transaction(self, test_below(&model->rng, MODEL_TXNS));
    }
}

static void play(run *self, int size, uint64_t stream, size_t steps)
{
    txn_model *model = &self->model;
    model_init(model, size, stream);
    open_database(self);
    for (size_t left = test_scale(steps); left > 0 || model_is_iterating(model); left -= left > 0) {
        step(self);
    }
    for (size_t at = 0; at < MODEL_TXNS; at++) {
        model_rollback(&model->txns[at]);
    }
    check_whole(self);
    EXPECT_EQ(test_stats(model->db).history_bytes, 0);
    EXPECT_OK(orr_close(model->db));
    EXPECT(model->outcomes[ORR_OK] > 0 && model->outcomes[ORR_CONFLICT] > 0);
    model_free(model);
}

START_TEST(crowded_transactions_match_the_model)
{
    run self = {.burst = 3};
    play(&self, 12 << _i, (uint64_t)_i, 60000);
    EXPECT(self.model.outcomes[ORR_DUPLICATE] > 0 && self.model.outcomes[ORR_ITERATING] > 0);
    EXPECT(self.overlaid_commits > 0);
}
END_TEST

START_TEST(transactions_match_the_model_across_reopenings)
{
    run self = {.path = test_path("db"), .burst = 4};
    play(&self, 64, 10, 10000);
}
END_TEST

START_TEST(tables_that_grow_and_shrink_match_the_model)
{
    run self = {.path = test_path("db"), .burst = 300};
    play(&self, 2000, 11, 5000);
    EXPECT(self.most_chunks > 8);
}
END_TEST

void test_register(void)
{
    test_add_loop(crowded_transactions_match_the_model, 3);
    test_add(transactions_match_the_model_across_reopenings);
    test_add(tables_that_grow_and_shrink_match_the_model);
}
