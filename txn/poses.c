#include "txn/poses.h"

#include "spatial/pose/pose.h"

typedef struct step {
    orr_entity entity;
    orr_transform local;
} step;

typedef struct climber {
    orr_transaction *txn;
    ORR_VEC(step) steps; /* From an entity upwards. */
    bool remembers;
    bool trusts_stored; /* The LocalToWorld of every existing entity is fresh. */
    orr_map known;      /* From an entity to its place in `matrices`. */
    ORR_VEC(orr_matrix) matrices;
} climber;

static orr_status finish(climber *climb, orr_status status)
{
    ORR_VEC_FREE(&climb->steps);
    ORR_VEC_FREE(&climb->matrices);
    orr_map_free(&climb->known);
    return status;
}

/* Lists the transforms from `entity` up to the origin, or to a matrix that is known already. */
static orr_status climb_from(climber *climb, orr_entity entity, const orr_matrix **known)
{
    orr_transaction *txn = climb->txn;
    climb->steps.count = 0;
    *known = NULL;
    while (entity != ORR_NONE) {
        const uint64_t *position = orr_map_find(&climb->known, entity);
        if (position != NULL) {
            *known = &climb->matrices.items[*position];
            break;
        }
        orr_place place;
        ORR_TRY(orr_txn_note_learned(txn, entity, ORR_LOCAL_TRANSFORM));
        ORR_TRY(orr_view_look(txn, entity, &place));
        if (!orr_place_has(&place, ORR_LOCAL_TRANSFORM)) {
            break;
        }
        if (climb->trusts_stored && place.births == NULL) {
            *known = orr_view_value(txn, &place, ORR_LOCAL_TO_WORLD);
            break;
        }
        const orr_transform *local = orr_view_value(txn, &place, ORR_LOCAL_TRANSFORM);
        ORR_TRY(ORR_VEC_APPEND(txn->heap, &climb->steps, (step){entity, *local}));
        ORR_TRY(orr_txn_note_learned(txn, entity, ORR_PARENT));
        entity = orr_view_parent(txn, &place);
    }
    return ORR_OK;
}

/* Gives `matrix`, or NULL where the entity stands for the origin. */
static orr_status matrix_of(climber *climb, orr_entity entity, orr_matrix *matrix,
                            const orr_matrix **result)
{
    orr_heap *heap = climb->txn->heap;
    ORR_TRY(climb_from(climb, entity, result));
    if (*result != NULL) {
        *matrix = **result;
        *result = matrix;
    }
    while (climb->steps.count > 0) {
        const step *next = &climb->steps.items[--climb->steps.count];
        orr_pose_matrix(*result, &next->local, matrix);
        *result = matrix;
        if (climb->remembers) {
            ORR_TRY(orr_map_set(heap, &climb->known, next->entity, climb->matrices.count));
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has items or no room. */
            ORR_TRY(ORR_VEC_APPEND(heap, &climb->matrices, *matrix));
        }
    }
    return ORR_OK;
}

orr_status orr_view_matrix(orr_transaction *txn, orr_entity entity, orr_matrix *matrix)
{
    climber climb = {.txn = txn};
    const orr_matrix *result;
    orr_pose_matrix(NULL, &ORR_TRANSFORM_AT(0, 0, 0), matrix);
    return finish(&climb, matrix_of(&climb, entity, matrix, &result));
}

orr_status orr_view_pose(orr_transaction *txn, orr_entity entity, orr_transform *pose)
{
    climber climb = {.txn = txn};
    const orr_matrix *none;
    const orr_status status = climb_from(&climb, entity, &none);
    const step *steps = climb.steps.items;
    size_t left = climb.steps.count;
    *pose = left > 0 ? steps[--left].local : ORR_TRANSFORM_AT(0, 0, 0);
    while (left > 0) {
        *pose = orr_pose_combine(pose, &steps[--left].local);
    }
    return finish(&climb, status);
}

static orr_status place_births(climber *climb, const orr_births *births)
{
    const orr_transform *locals = orr_births_values(births, ORR_LOCAL_TRANSFORM);
    orr_matrix *matrices = orr_births_values(births, ORR_LOCAL_TO_WORLD);
    const orr_entity *parents =
        orr_table_has(births->table, ORR_PARENT) ? orr_births_values(births, ORR_PARENT) : NULL;
    orr_matrix matrix;
    const orr_matrix *above = NULL;
    for (size_t row = 0; row < births->count; row++) {
        if (parents != NULL && (row == 0 || parents[row] != parents[row - 1])) {
            ORR_TRY(matrix_of(climb, parents[row], &matrix, &above));
        }
        orr_pose_matrix(above, &locals[row], &matrices[row]);
    }
    return ORR_OK;
}

static orr_status place_all(climber *climb)
{
    const orr_write_set *set = &climb->txn->writes;
    for (size_t group = 0; group < set->births.count; group++) {
        const orr_births *births = &set->births.items[group];
        if (births->count > 0 && orr_table_has(births->table, ORR_LOCAL_TRANSFORM)) {
            ORR_TRY(place_births(climb, births));
        }
    }
    for (size_t at = 0; (set->effects & ORR_WRITES_POSES) && at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        orr_staged *staged = orr_change_staged(set, change, ORR_LOCAL_TO_WORLD);
        const orr_matrix *result;
        if (staged != NULL) {
            ORR_TRY(matrix_of(climb, change->entity, (orr_matrix *)(staged + 1), &result));
        }
    }
    return ORR_OK;
}

orr_status orr_place_new_transforms(orr_transaction *txn)
{
    climber climb = {.txn = txn,
                     .remembers = true,
                     .trusts_stored = !txn->state->world.poses_stale &&
                                      !(txn->writes.effects & ORR_WRITES_POSES)};
    return finish(&climb, place_all(&climb));
}
