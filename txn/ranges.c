/* Look-ups, ranges and their pages, and referrers. */
#include "txn/ranges.h"

#include "base/results.h"
#include "base/sized.h"
#include "base/sort.h"
#include "schema/keys.h"
#include "storage/rows/index_key.h"
#include "storage/rows/reference_index.h"
#include "txn/key_walk.h"
#include "txn/unique.h"

#include <orrery/find.h>

#include <string.h>
#include <xxhash.h>

_Static_assert(sizeof((orr_paging){0}.position) >= sizeof(uint64_t) + ORR_BTREE_MAX_WIDTH,
               "a page's position is a tag and an entry");

/* One question to an index, to its twin or to both. Its walk has the bounds. */
typedef struct reading {
    orr_key_walk walk;
    orr_transaction *txn;
    const orr_field_index *index;
    uint32_t width; /* Of a key. */
    orr_rows_wanted rows;
    bool descending;
    bool notes_hits;     /* It is paged or serializable. */
    bool has_one_holder; /* It asks for one unique key. */
    size_t limit;
    orr_results *results;
    uint8_t last[ORR_BTREE_MAX_WIDTH]; /* The entry of the last hit, if it `notes_hits`. */
} reading;

static void step_entry(uint8_t *entry, uint32_t width, bool goes_back)
{
    const orr_entity entity = orr_key_entry_entity(entry, width);
    orr_key_entry_set_entity(entry, width, goes_back ? entity - 1 : entity + 1);
}

/* Growing the results moves them all. */
ORR_INLINE orr_status make_room(orr_key_walk *walk, orr_results *results)
{
    if (results->count < results->capacity || results->count < ORR_MANY_ITEMS ||
        !orr_results_can_grow(results)) {
        return ORR_OK;
    }
    orr_key_walk_let_go(walk);
    return orr_key_walk_resume(
        walk, orr_results_reserve(results, walk->slicer.txn->heap, results->count + 1));
}

static ORR_NOINLINE orr_status note_hit(reading *self, const uint8_t *entry, orr_entity entity)
{
    const orr_record *record = self->index->base.record;
    memcpy(self->last, entry, self->width + sizeof entity);
    /* Once an entity has left an in-place index, the history cannot tell which key it had there. */
    return record->storage != ORR_VERSIONED
               ? orr_txn_note_learned(self->txn, entity, record->id | ORR_PRESENCE)
               : ORR_OK;
}

ORR_INLINE orr_status add_hit(reading *self, const uint8_t *entry, orr_entity entity)
{
    ORR_TRY(orr_results_add(self->results, self->txn->heap, entity));
    return ORR_UNLIKELY(self->notes_hits) ? note_hit(self, entry, entity) : ORR_OK;
}

/* Lists the hits in the results, or their whole `entries` if that is not NULL. */
ORR_INLINE orr_status walk_once(reading *self, orr_bytes *entries)
{
    orr_key_walk *walk = &self->walk;
    orr_encoder out = {self->txn->heap, entries, ORR_OK};
    for (size_t count = 0; count < self->limit; count++) {
        orr_entity entity;
        ORR_TRY(entries == NULL ? make_room(walk, self->results) : ORR_OK);
        ORR_TRY(orr_key_walk_next(walk, &entity));
        if (entity == ORR_NONE) {
            break;
        }
        if (entries != NULL) {
            orr_put(&out, walk->last, self->width + sizeof entity);
        }
        ORR_TRY(entries != NULL ? out.status : add_hit(self, walk->last, entity));
    }
    return ORR_OK;
}

static orr_status walk_index(reading *self, const orr_field_index *index, orr_bytes *entries)
{
    const size_t reads = self->txn->reads.count;
    const size_t start = entries != NULL ? entries->count : 0;
    ORR_TRY(orr_key_walk_start(&self->walk, self->txn, index, self->descending));
    for (;;) {
        ORR_TRY(entries != NULL ? walk_once(self, entries) : walk_once(self, NULL));
        if (ORR_LIKELY(!self->walk.is_spoiled)) {
            return orr_key_walk_end(&self->walk);
        }
        self->results->count = self->results->total = 0;
        self->txn->reads.count = reads;
        if (entries != NULL) {
            entries->count = start;
        }
        ORR_TRY(orr_key_walk_restart(&self->walk));
    }
}

static ORR_NOINLINE orr_status merge_twins(reading *self, orr_bytes *entries)
{
    const uint32_t size = self->width + (uint32_t)sizeof(orr_entity);
    ORR_TRY(walk_index(self, self->index, entries));
    const size_t middle = entries->count;
    ORR_TRY(walk_index(self, orr_field_index_twin(self->index), entries));

    orr_slicer slicer = {.txn = self->txn};
    orr_status status = ORR_OK;
    orr_slicer_let_go(&slicer, entries->count / size);
    for (size_t a = 0, b = middle; status == ORR_OK && self->results->total < self->limit &&
                                   (a < middle || b < entries->count);) {
        const bool takes_a =
            b == entries->count ||
            (a < middle &&
             orr_btree_is_below(entries->items + a, entries->items + b, size) != self->descending);
        size_t *next = takes_a ? &a : &b;
        status = add_hit(self, entries->items + *next,
                         orr_key_entry_entity(entries->items + *next, self->width));
        *next += size;
    }
    return orr_slicer_resume(&slicer, status);
}

static orr_status find_hits(reading *self)
{
    const orr_field_index *twin = orr_field_index_twin(self->index);
    if (self->rows == ORR_DISABLED_ROWS) {
        return walk_index(self, twin, NULL);
    }
    if (self->rows == ORR_ENABLED_ROWS ||
        !orr_view_has_disabled(self->txn, twin->base.record->id)) {
        return walk_index(self, self->index, NULL);
    }
    if (self->has_one_holder) {
        ORR_TRY(walk_index(self, self->index, NULL));
        return self->results->total == 0 ? walk_index(self, twin, NULL) : ORR_OK;
    }
    orr_bytes entries = {0};
    const orr_status status = merge_twins(self, &entries);
    ORR_VEC_FREE(&entries);
    return status;
}

/* A predicate leaves out both of its ends. An answer that has reached its limit ends just after its
 * last hit. */
static orr_status note_range(reading *self, bool has_resumed)
{
    orr_transaction *txn = self->txn;
    orr_key_walk *walk = &self->walk;
    if (has_resumed) {
        step_entry(self->descending ? walk->high : walk->low, self->width, !self->descending);
    }
    if (self->results->total == self->limit) {
        step_entry(memcpy(self->descending ? walk->low : walk->high, self->last,
                          self->width + sizeof(orr_entity)),
                   self->width, self->descending);
    }
    for (const orr_index *index = &self->index->base;; index = index->twin) {
        ORR_TRY(index->rows & self->rows ? orr_predicates_add_range(txn->heap, &txn->predicates,
                                                                    index, walk->low, walk->high)
                                         : ORR_OK);
        if (index->rows == ORR_DISABLED_ROWS) {
            return ORR_OK;
        }
    }
}

/* Bounds */

ORR_INLINE orr_status set_bound(reading *self, const orr_range *range, bool is_high)
{
    const orr_index *index = &self->index->base;
    const void *argument = is_high ? range->high : range->low;
    uint8_t *entry = is_high ? self->walk.high : self->walk.low;
    bool is_above = is_high;
    bool beyond = false;
    uint32_t width = 0;
    if (argument != NULL) {
        is_above = is_high != ((range->flags & (is_high ? ORR_BELOW_HIGH : ORR_ABOVE_LOW)) != 0);
        ORR_TRY(orr_key_of_argument(
            index->record, index->key,
            range->key_fields != 0 ? range->key_fields : index->key->field_count, argument,
            is_high ? range->high_size : range->low_size, entry, &width, &beyond));
    }
    memset(entry + width, is_above || beyond ? 0xff : 0, self->width - width + sizeof(orr_entity));
    return ORR_OK;
}

/* Tells one index and direction from another, also after a migration. It is never 0. */
static uint64_t tag_of(const reading *self)
{
    const orr_index *index = &self->index->base;
    uint64_t tag = XXH3_64bits_withSeed(index->key->name, strlen(index->key->name),
                                        2 * (uint64_t)index->record->id + self->descending);
    for (uint32_t at = 0; at < index->key->field_count; at++) {
        const uint32_t shape[] = {index->key->fields[at]->type, index->key->fields[at]->size};
        tag = XXH3_64bits_withSeed(shape, sizeof shape, tag);
        tag = XXH3_64bits_withSeed(index->key->fields[at]->name,
                                   strlen(index->key->fields[at]->name), tag);
    }
    return tag | 1;
}

/* Moves the start past the last page, if that is further than it. */
static orr_status resume(reading *self, const orr_paging *paging, bool *has_resumed)
{
    const uint8_t *last = (const uint8_t *)(paging->position + 1);
    const size_t size = self->width + sizeof(orr_entity);
    uint8_t *start = self->descending ? self->walk.high : self->walk.low;
    ORR_TRY(orr_check_reserved(paging->reserved, "orr_paging"));
    if (paging->position[0] == 0) {
        return ORR_OK;
    }
    if (paging->position[0] != tag_of(self) ||
        orr_key_entry_entity(last, self->width) - 1 >= INT64_MAX) {
        return ORR_FAIL(
            ORR_INVALID,
            "the orr_paging is not of the index %s.%s in this direction; zero it to start",
            self->index->base.record->name, self->index->base.key->name);
    }
    *has_resumed = (memcmp(last, start, size) > 0) != self->descending;
    if (*has_resumed) {
        step_entry(memcpy(start, last, size), self->width, self->descending);
    }
    return ORR_OK;
}

static void end_page(const reading *self, orr_paging *paging)
{
    paging->is_at_end = self->results->total < self->limit;
    if (self->results->total > 0) {
        paging->position[0] = tag_of(self);
        memcpy(paging->position + 1, self->last, self->width + sizeof(orr_entity));
    }
}

ORR_INLINE orr_status find_index(orr_transaction *txn, orr_component component, const char *name,
                                 const orr_field_index **index)
{
    const orr_record *record;
    ORR_TRY(orr_find_record(orr_txn_schema(txn), component, &record));
    ORR_TRY(orr_txn_may_search(txn, component));
    const orr_key_spec *key = orr_record_key(record, name);
    if (key != NULL) {
        *index = orr_field_index_of(txn->state->world.components[component], key);
        return ORR_OK;
    }
    if (orr_record_field(orr_record_layout(record), name) == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "%s has no field %.*s", record->name, ORR_MAX_NAME, name);
    }
    return ORR_FAIL(ORR_INVALID, "%s.%s has no index; %s", record->name, name,
                    record->item != NULL ? "the items of a list cannot have one"
                                         : "give it a unique or an ordered one");
}

/* Fills in all of `self` but its `txn`, its `index` and its `results`. */
static orr_status read_range(reading *self, const orr_range *range)
{
    const orr_key_spec *key = self->index->base.key;
    ORR_TRY(orr_check_flags(range->flags,
                            ORR_ABOVE_LOW | ORR_BELOW_HIGH | ORR_DESCENDING | ORR_WITH_DISABLED |
                                ORR_ONLY_DISABLED,
                            "orr_range"));
    ORR_TRY(orr_check_reserved(range->reserved, "orr_range"));
    ORR_TRY(orr_rows_of_flags(range->flags, &self->rows));
    if (range->key_fields > key->field_count) {
        return ORR_FAIL(ORR_INVALID, "`key_fields` is %u, but the index %s has %u",
                        range->key_fields, key->name, key->field_count);
    }
    self->width = key->width;
    self->descending = range->flags & ORR_DESCENDING;

    self->has_one_holder = false;
    self->limit = range->limit != 0 ? range->limit : SIZE_MAX;
    ORR_TRY(set_bound(self, range, false));
    return set_bound(self, range, true);
}

ORR_INLINE orr_status answer(reading *self, orr_paging *paging)
{
    bool has_resumed = false;
    self->notes_hits = paging != NULL || orr_txn_is_serializable(self->txn);
    ORR_TRY(paging != NULL ? resume(self, paging, &has_resumed) : ORR_OK);
    ORR_TRY(orr_txn_enter_index(self->txn, &self->index->base, ORR_NO_VALUES));
    ORR_TRY(orr_txn_leave(self->txn, find_hits(self)));
    ORR_TRY(orr_txn_is_serializable(self->txn) ? note_range(self, has_resumed) : ORR_OK);
    ORR_TRY(orr_results_end(self->results));
    if (paging != NULL) {
        end_page(self, paging);
    }
    return ORR_OK;
}

orr_status orr_find_range(orr_txn *handle, orr_component component, const char *field,
                          const orr_range *range, orr_results *results)
{
    reading self;
    orr_range ours;
    ORR_TRY(orr_txn_resolve(handle, __func__, &self.txn));
    ORR_REQUIRE(field);
    ORR_REQUIRE(results);
    ORR_TRY(orr_results_begin(results, self.txn->heap, 0));
    ORR_TRY(ORR_SIZED_READ(orr_range, &ours, range));
    ORR_TRY(find_index(self.txn, component, field, &self.index));
    ORR_TRY(read_range(&self, &ours));
    self.results = results;
    return answer(&self, ours.paging);
}

orr_status orr_find(orr_txn *handle, orr_component component, const char *field, const void *key,
                    size_t size, orr_entity *entity)
{
    reading self;
    orr_entity found = ORR_NONE;
    ORR_REQUIRE(key);
    ORR_REQUIRE(entity);
    ORR_TRY(orr_txn_resolve(handle, __func__, &self.txn));
    ORR_REQUIRE(field);
    ORR_TRY(find_index(self.txn, component, field, &self.index));
    const orr_key_spec *spec = self.index->base.key;
    bool beyond = false;
    ORR_TRY(orr_key_of_argument(self.index->base.record, spec, spec->field_count, key, size,
                                self.walk.low, &self.width, &beyond));
    orr_copy_value(self.walk.high, self.walk.low, self.width);
    orr_key_entry_set_entity(self.walk.low, self.width, beyond ? UINT64_MAX : 0);
    orr_key_entry_set_entity(self.walk.high, self.width, UINT64_MAX);
    self.descending = false;
    self.limit = 1;
    self.has_one_holder =
        orr_key_is_exclusive(self.index->base.record, self.index->base.key, self.walk.low);
    self.rows = self.has_one_holder ? ORR_ALL_ROWS : ORR_ENABLED_ROWS;
    self.results = &ORR_INIT(orr_results, .entities = &found, .capacity = 1);
    ORR_TRY(answer(&self, NULL));
    *entity = found;
    return ORR_OK;
}

/* Referrers */

orr_status orr_list_referrers(orr_transaction *txn, const orr_field_index *index, orr_entity target,
                              orr_vec64 *referrers)
{
    const size_t start = referrers->count;
    orr_key_walk walk;
    orr_reference_bound(target, false, walk.low);
    orr_reference_bound(target, true, walk.high);
    ORR_TRY(orr_key_walk_start(&walk, txn, index, false));
    for (;;) {
        orr_entity referrer;
        ORR_TRY(orr_key_walk_next(&walk, &referrer));
        if (referrer != ORR_NONE) {
            ORR_TRY(ORR_VEC_APPEND(txn->heap, referrers, referrer));
        } else if (walk.is_spoiled) {
            referrers->count = start;
            ORR_TRY(orr_key_walk_restart(&walk));
        } else {
            break;
        }
    }
    ORR_TRY(orr_key_walk_end(&walk));
    return orr_txn_is_serializable(txn)
               ? orr_predicates_add_range(txn->heap, &txn->predicates, &index->base, walk.low,
                                          walk.high)
               : ORR_OK;
}

/* Appends them to the scratch. `*rules` counts the fields that were asked. */
static orr_status add_referrers(orr_transaction *txn, const orr_record *record, const char *field,
                                orr_entity target, size_t *rules)
{
    for (uint32_t rule = 0; rule < record->rule_count; rule++) {
        if (field == NULL || strcmp(record->ruled[rule]->name, field) == 0) {
            ORR_TRY(orr_txn_may_search(txn, record->id));
            ORR_TRY(orr_list_referrers(
                txn, orr_reference_index_of(txn->state->world.components[record->id], rule), target,
                &txn->scratch));
            ++*rules;
        }
    }
    return ORR_OK;
}

static orr_status find_referrers(orr_transaction *txn, orr_entity target, orr_component component,
                                 const char *field)
{
    const orr_schema *schema = orr_txn_schema(txn);
    const orr_record *record;
    size_t rules = 0;
    txn->scratch.count = 0;
    if (component == 0) {
        for (orr_component id = 1; id < schema->component_limit; id++) {
            ORR_TRY(schema->components[id] != NULL
                        ? add_referrers(txn, schema->components[id], NULL, target, &rules)
                        : ORR_OK);
        }
        return field == NULL
                   ? ORR_OK
                   : ORR_FAIL(ORR_INVALID, "orr_referrers() is given a field, but no component");
    }
    ORR_TRY(orr_find_record(schema, component, &record));
    if (field != NULL && orr_record_field(orr_record_layout(record), field) == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "%s has no field %.*s", record->name, ORR_MAX_NAME, field);
    }
    ORR_TRY(add_referrers(txn, record, field, target, &rules));
    return rules > 0 ? ORR_OK
                     : ORR_FAIL(ORR_INVALID,
                                "%s%s%s has no on_destroy rule, so who it refers to is not indexed",
                                record->name, field != NULL ? "." : "", field != NULL ? field : "");
}

orr_status orr_referrers(orr_txn *handle, orr_entity target, orr_component component,
                         const char *field, orr_results *results)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_REQUIRE(results);
    ORR_TRY(orr_results_begin(results, txn->heap, 0));
    ORR_TRY(orr_txn_enter(txn, ORR_NO_VALUES));
    ORR_TRY(orr_txn_leave(txn, find_referrers(txn, target, component, field)));
    const orr_vec64 *list = &txn->scratch;
    orr_sort_u64(list->items, list->count);
    for (size_t at = 0; at < list->count; at++) {
        ORR_TRY(at == 0 || list->items[at] != list->items[at - 1]
                    ? orr_results_add(results, txn->heap, list->items[at])
                    : ORR_OK);
    }
    return orr_results_end(results);
}
