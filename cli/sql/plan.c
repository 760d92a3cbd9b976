#include "cli/sql/plan.h"

#include "cli/session/indexes.h"
#include "cli/sql/keys.h"
#include "cli/text/progress.h"

#include <string.h>

/* A plan's number is its kind, and above that the positions of a component and of its index. */
enum { SCAN = 0, BY_ID = 1, BY_PARENT = 2, EQUAL = 4, FROM = 8, UP_TO = 16 };
enum { IN_TEXTS = 32 }; /* With EQUAL: the last value is the whole list of an IN. */
enum { MEMBER_SHIFT = 6, INDEX_SHIFT = 16 };

/* Past so many constraints, SQLite does not say which is an IN. */
enum { MOST_TOLD_APART = 32 };

typedef struct plan {
    int number;
    const char *name; /* For EXPLAIN. */
    double rows;      /* Only to rank the ways against each other. */
    /* Equalities on an index's first fields, or else bounds on its first, the lower before the
     * upper. */
    int constraints[ORR_MAX_INDEX_FIELDS];
    int count;
} plan;

/* An index on text has the order of bytes. For an IN, SQLite names the column's collation even
 * where the subquery has another, and it passes off each part of a row's IN as an equality. */
static bool compares_bytes(const world_table *self, sqlite3_index_info *info, int at)
{
    sqlite3_value *constant;
    if (sqlite3_stricmp(sqlite3_vtab_collation(info, at), "BINARY") != 0) {
        return false;
    }
    if (sqlite3_vtab_in(info, at, -1)) {
        return !(self->shell->sql_traits & SQL_COLLATES);
    }
    return info->aConstraint[at].op != SQLITE_INDEX_CONSTRAINT_EQ ||
           (at < MOST_TOLD_APART && !(self->shell->sql_traits & SQL_HAS_ROW_IN)) ||
           sqlite3_vtab_rhs_value(info, at, &constant) == SQLITE_OK;
}

static bool is_text(const field *target)
{
    return target != NULL && target->type.scalar == ORR_STRING;
}

static int comparison_of(sqlite3_index_info *info, int at)
{
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[at];
    if (!constraint->usable) {
        return SCAN;
    }
    switch (constraint->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return EQUAL;
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
        return FROM;
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE:
        return UP_TO;
    default:
        return SCAN;
    }
}

/* Adds to the plan a constraint on `target`, or for NULL on `entity`, if there is one. */
static bool take_constraint(const world_table *self, sqlite3_index_info *info, const field *target,
                            int comparison, plan *into)
{
    for (int at = 0; at < info->nConstraint; at++) {
        const int column = info->aConstraint[at].iColumn;
        const bool is_on_target = target == NULL
                                      ? column <= 0
                                      : column > 0 && (size_t)column <= self->columns.count &&
                                            self->columns.items[column - 1].source == target;
        if (is_on_target && comparison_of(info, at) == comparison &&
            (!is_text(target) || compares_bytes(self, info, at))) {
            into->constraints[into->count++] = at;
            return true;
        }
    }
    return false;
}

static plan plan_index(const world_table *self, sqlite3_index_info *info, const key_index *index)
{
    plan made = {.number = EQUAL, .name = index->key};
    size_t equal = 0;
    while (equal < index->field_count && !(made.number & IN_TEXTS) &&
           take_constraint(self, info, index->fields[equal], EQUAL, &made)) {
        if (is_text(index->fields[equal]) && sqlite3_vtab_in(info, made.constraints[equal], -1)) {
            made.number |= IN_TEXTS;
        }
        equal++;
    }
    if (equal > 0) {
        const bool is_one = equal == index->field_count && index->kind != ORR_INDEX_ORDERED;
        made.rows = is_one ? 2 : (double)(11 - equal);
        return made;
    }
    made.number = take_constraint(self, info, index->fields[0], FROM, &made) ? FROM : 0;
    made.number |= take_constraint(self, info, index->fields[0], UP_TO, &made) ? UP_TO : 0;
    made.rows = made.count == 2 ? 1e3 : made.count == 1 ? 1e5 : 1e7;
    return made;
}

static plan choose_plan(const world_table *self, sqlite3_index_info *info)
{
    plan best = {.number = BY_ID, .name = "id", .rows = 1};
    if (take_constraint(self, info, NULL, EQUAL, &best)) {
        return best;
    }
    best = (plan){.number = SCAN, .name = "scan", .rows = 1e6};
    for (size_t member = 0; member < self->of->components.count; member++) {
        const component *owner = self->of->components.items[member];
        plan each = {.number = BY_PARENT, .name = "children", .rows = 10};
        if (owner->id == ORR_PARENT && take_constraint(self, info, owner->fields, EQUAL, &each)) {
            best = each;
        }
        for (size_t at = 0; at < owner->index_count && indexes_are_current(self->shell, owner);
             at++) {
            each = plan_index(self, info, &owner->indexes[at]);
            each.number |= (int)(member << MEMBER_SHIFT | at << INDEX_SHIFT);
            best = each.rows < best.rows ? each : best;
        }
    }
    return best;
}

int table_best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const plan best = choose_plan((world_table *)base, info);
    for (int at = 0; at < best.count; at++) {
        info->aConstraintUsage[best.constraints[at]].argvIndex = at + 1;
    }
    /* Given a value at a time, SQLite would test each row by `=`, which converts less than IN. */
    if (best.number & IN_TEXTS) {
        sqlite3_vtab_in(info, best.constraints[best.count - 1], 1);
    }
    info->idxNum = best.number;
    info->idxStr = (char *)best.name;
    info->estimatedCost = best.rows;
    info->estimatedRows = (sqlite3_int64)best.rows;
    info->orderByConsumed = best.number == SCAN && info->nOrderBy == 1 &&
                            info->aOrderBy[0].iColumn <= 0 && !info->aOrderBy[0].desc;
    return SQLITE_OK;
}

static bool put_bound(const world_table *self, const field *of, sqlite3_value *value, bool is_upper,
                      char *key)
{
    return sql_bound(self->echo, &of->type, value, is_upper, key + of->desc.offset);
}

static const key_index *index_of(const world_table *self, int number)
{
    const int member = (number & ((1 << INDEX_SHIFT) - 1)) >> MEMBER_SHIFT;
    return &self->of->components.items[member]->indexes[number >> INDEX_SHIFT];
}

static bool look_up(const world_table *self, uint32_t flags, int number, size_t count,
                    sqlite3_value **values, orr_results *found)
{
    const key_index *index = index_of(self, number);
    _Alignas(max_align_t) char low[ORR_MAX_COMPONENT_SIZE], high[ORR_MAX_COMPONENT_SIZE];
    orr_range range = ORR_INIT(orr_range, .flags = flags, .key_fields = 1);
    if (number & EQUAL) {
        /* A value that makes no bound leaves its field, and those after it, to SQLite. */
        uint32_t bound = 0;
        while (bound < count && put_bound(self, index->fields[bound], values[bound], false, low) &&
               put_bound(self, index->fields[bound], values[bound], true, high)) {
            bound++;
        }
        range.low = bound > 0 ? low : NULL;
        range.high = bound > 0 ? high : NULL;
        range.key_fields = bound;
    }
    if ((number & FROM) && put_bound(self, index->fields[0], values[0], false, low)) {
        range.low = low;
    }
    if ((number & UP_TO) && put_bound(self, index->fields[0], values[count - 1], true, high)) {
        range.high = high;
    }
    return find_in_range(self->shell, index, range, found);
}

/* Whether each value of an IN can be looked up by itself, and find what no other finds. A number
 * cannot, since many texts equal it. Nor can any after a field that is only bounded. */
static bool all_are_keys(const world_table *self, const key_index *index, size_t count,
                         sqlite3_value **values)
{
    _Alignas(max_align_t) char key[ORR_MAX_COMPONENT_SIZE], high[ORR_MAX_COMPONENT_SIZE];
    for (size_t at = 0; at + 1 < count; at++) {
        const field *before = index->fields[at];
        TRY(put_bound(self, before, values[at], false, key) &&
            put_bound(self, before, values[at], true, high) &&
            values_equal(&before->type, key + before->desc.offset, high + before->desc.offset));
    }
    sqlite3_value *each;
    int status = sqlite3_vtab_in_first(values[count - 1], &each);
    for (; status == SQLITE_OK; status = sqlite3_vtab_in_next(values[count - 1], &each)) {
        TRY(sqlite3_value_type(each) == SQLITE_NULL ||
            put_bound(self, index->fields[count - 1], each, false, key));
    }
    return status == SQLITE_DONE;
}

/* A text that the field cannot hold would be cut, and find another text's entities again. */
static bool can_hold(const field *of, sqlite3_value *value)
{
    const char *text = (const char *)sqlite3_value_text(value);
    return text != NULL &&
           strnlen(text, of->type.scalar_size) == (size_t)sqlite3_value_bytes(value);
}

static bool look_up_each(const world_table *self, uint32_t flags, int number, size_t count,
                         sqlite3_value **values, candidates *rows)
{
    sqlite3_value *key[ORR_MAX_INDEX_FIELDS], **each = &key[count - 1];
    for (size_t at = 0; at + 1 < count; at++) {
        key[at] = values[at];
    }
    rows->listed.count = 0;
    int status = sqlite3_vtab_in_first(values[count - 1], each);
    for (; status == SQLITE_OK; status = sqlite3_vtab_in_next(values[count - 1], each)) {
        if (can_hold(index_of(self, number)->fields[count - 1], *each)) {
            TRY(look_up(self, flags, number, count, key, &rows->found) && keep_going());
            for (size_t at = 0; at < rows->found.count; at++) {
                LIST_ADD(&rows->listed, rows->found.entities[at]);
            }
        }
    }
    rows->entities = rows->listed.items;
    rows->count = rows->listed.count;
    return status == SQLITE_DONE || FAIL("%s", sqlite3_errstr(status));
}

bool find_candidates(const world_table *self, uint32_t flags, int plan_number, size_t count,
                     sqlite3_value **values, candidates *rows)
{
    /* Nothing equals NULL. The list of an IN has that type too. */
    for (size_t at = 0; at + ((plan_number & IN_TEXTS) != 0) < count; at++) {
        if (sqlite3_value_type(values[at]) == SQLITE_NULL) {
            return true;
        }
    }
    if (plan_number == SCAN) {
        TRY(rows->has_all ||
            select_subject(self->shell, self->of, flags, &rows->all, &rows->count));
        rows->has_all = true;
        rows->may_stray = false;
        rows->entities = rows->all.items;
        rows->count = rows->all.count;
        return true;
    }
    const bool starts_at_id = plan_number == BY_ID || plan_number == BY_PARENT;
    rows->may_stray = starts_at_id || self->of->archetype != 0;
    rows->single = starts_at_id ? sql_entity(self->echo, values[0]) : ORR_NONE;
    if (plan_number == BY_ID || (starts_at_id && rows->single == ORR_NONE)) {
        rows->entities = &rows->single;
        rows->count = rows->single != ORR_NONE;
        return true;
    }
    if (plan_number & IN_TEXTS) {
        if (all_are_keys(self, index_of(self, plan_number), count, values)) {
            return look_up_each(self, flags, plan_number, count, values, rows);
        }
        count--;
    }
    if (plan_number == BY_PARENT) {
        const orr_status status = orr_children_of(self->shell->txn, rows->single, &rows->found);
        if (status != ORR_OK) {
            return status == ORR_NO_ENTITY || succeeded(status);
        }
    } else {
        TRY(look_up(self, flags, plan_number, count, values, &rows->found));
    }
    rows->entities = rows->found.entities;
    rows->count = rows->found.count;
    return true;
}

static bool has_exactly(orr_txn *txn, orr_entity entity, const component_list *members, bool *does)
{
    orr_component ids[ORR_MAX_COMPONENTS];
    size_t count, matched = 0;
    TRY(succeeded(orr_components_of(txn, entity, ids, COUNT_OF(ids), &count)));
    *does = true;
    for (size_t at = 0; *does && at < count; at++) {
        *does = ids[at] == ORR_PARENT ||
                (matched < members->count && members->items[matched++]->id == ids[at]);
    }
    *does &= matched == members->count;
    return true;
}

bool table_has(const world_table *self, uint32_t flags, orr_entity entity, bool *is_member)
{
    orr_txn *txn = self->shell->txn;
    uint32_t disabled;
    orr_status status = orr_disabled_of(txn, entity, &disabled);
    *is_member = false;
    if (status != ORR_OK || (disabled != 0 && flags == 0)) {
        return status == ORR_NO_ENTITY || succeeded(status);
    }
    if (self->of->archetype == 0) {
        status = orr_get(txn, entity, self->of->components.items[0]->id, NULL, 0);
        *is_member = status == ORR_OK;
        return status == ORR_NO_COMPONENT || succeeded(status);
    }
    const subject *lasting;
    TRY(lasting_archetype_of(self->shell, entity, &lasting));
    if (lasting != NULL || self->of->is_lasting) {
        *is_member = lasting == self->of;
        return true;
    }
    return has_exactly(txn, entity, &self->of->components, is_member);
}
