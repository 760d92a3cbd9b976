#include "cli/session/search.h"

#include <float.h>
#include <math.h>

const search_kind SEARCHES[SEARCH_KINDS] = {
    [SEARCH_BOX] = {"box", 2, NULL, false},
    [SEARCH_NEAR] = {"near", 1, "RADIUS", false},
    [SEARCH_NEAREST] = {"nearest", 1, "K", true},
    [SEARCH_RAY] = {"ray", 2, "LENGTH", true},
};

const component *find_spatial(const catalog *schema, const char *name)
{
    const component *found = find_component(schema, name);
    if (found != NULL && found->spatial != NULL) {
        return found;
    }
    if (found != NULL) {
        failure_set("%s has no spatial field", name);
    }
    const char *separator = "; spatial components: ";
    for (size_t at = 0; found != NULL && at < schema->components.count; at++) {
        if (schema->components.items[at]->spatial != NULL) {
            failure_append("%s%s", separator, schema->components.items[at]->desc.name);
            separator = ", ";
        }
    }
    return NULL;
}

size_t search_numbers(const search_kind *kind, const component *of)
{
    return kind->vectors * of->spatial->type.dimensions + (kind->scalar != NULL);
}

static void round_point(const value_type *type, const double *numbers, double *point)
{
    for (size_t axis = 0; axis < type->dimensions; axis++) {
        const bool narrows = type->scalar == ORR_F32 && fabs(numbers[axis]) <= FLT_MAX;
        point[axis] = narrows ? (double)(float)numbers[axis] : numbers[axis];
    }
}

bool run_search(orr_txn *txn, const search_kind *kind, const component *of, const double *numbers,
                size_t limit, uint32_t flags, orr_results *results)
{
    const value_type *type = &of->spatial->type;
    const double *second = numbers + type->dimensions;
    const double last = numbers[search_numbers(kind, of) - 1];
    const orr_filter filter = ORR_INIT(
        orr_filter, .flags = flags | (kind->has_distances ? 0u : ORR_ID_ORDER), .limit = limit);
    double point[3], corner[3];
    round_point(type, numbers, point);
    switch (kind - SEARCHES) {
    case SEARCH_BOX:
        round_point(type, second, corner);
        return succeeded(orr_search_box(txn, of->id, point, corner, &filter, results));
    case SEARCH_NEAR:
        return succeeded(orr_search_radius(txn, of->id, point, last, &filter, results));
    case SEARCH_NEAREST:
        TRY((last >= 0 && last == floor(last)) || FAIL("K must be a whole number from 0 up"));
        return succeeded(orr_search_nearest(txn, of->id, point, (size_t)fmin(last, UINT32_MAX),
                                            INFINITY, &filter, results));
    default:
        return succeeded(orr_search_ray(txn, of->id, point, second, last, &filter, results));
    }
}
