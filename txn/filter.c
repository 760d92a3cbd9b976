#include "txn/filter.h"

#include "base/sized.h"

enum { SEARCH_FLAGS = ORR_ID_ORDER | ORR_COUNT_ONLY | ORR_ANY_HITS | ORR_MOVES_INTO };

/* That of release 1.0, whose programs should search as fast as they did. */
enum { FIRST_SIZE = offsetof(orr_filter, as_of) };

static orr_status check_components(const orr_schema *schema, const orr_component *components,
                                   size_t count, const char *name)
{
    if (count > 0 && components == NULL) {
        return ORR_FAIL(ORR_INVALID, "orr_filter.%s is NULL, but its count is %zu", name, count);
    }
    if (count > ORR_MAX_COMPONENTS) {
        return ORR_FAIL(ORR_LIMIT, "orr_filter.%s has over %d components", name,
                        ORR_MAX_COMPONENTS);
    }
    for (size_t at = 0; at < count; at++) {
        const orr_record *record;
        ORR_TRY(orr_find_record(schema, components[at], &record));
    }
    return ORR_OK;
}

static orr_status check_fraction(const orr_filter *filter)
{
    if (!(filter->fraction > 0 && filter->fraction < 1)) {
        return ORR_FAIL(ORR_INVALID, "orr_filter.fraction is %g, and not from 0 to below 1",
                        filter->fraction);
    }
    return filter->as_of != 0
               ? ORR_OK
               : ORR_FAIL(ORR_INVALID, "the filter has a `fraction`, but its `as_of` "
                                       "is 0, the present; the first tick is 1");
}

orr_status orr_filter_read(const orr_schema *schema, const orr_record *searched,
                           const orr_filter *theirs, orr_filter *ours, orr_rows_wanted *rows)
{
    if (ORR_LIKELY(theirs->struct_size == sizeof *ours)) {
        *ours = *theirs;
    } else if (theirs->struct_size == FIRST_SIZE) {
        memcpy(ours, theirs, FIRST_SIZE);
        memset((uint8_t *)ours + FIRST_SIZE, 0, sizeof *ours - FIRST_SIZE);
    } else {
        ORR_TRY(ORR_SIZED_READ(orr_filter, ours, theirs));
    }
    ORR_TRY(orr_check_reserved(ours->reserved, "orr_filter"));
    *rows = ORR_ENABLED_ROWS;
    if (ORR_UNLIKELY(ours->flags & ~(uint32_t)SEARCH_FLAGS)) {
        ORR_TRY(orr_check_flags(ours->flags, SEARCH_FLAGS | ORR_WITH_DISABLED | ORR_ONLY_DISABLED,
                                "the filter"));
        ORR_TRY(orr_rows_of_flags(ours->flags, rows));
        ours->flags &= SEARCH_FLAGS;
    }
    if (ORR_UNLIKELY(ours->categories != 0 && searched->category == NULL)) {
        return ORR_FAIL(
            ORR_INVALID,
            "the filter has categories, but the spatial field of %s names no category field",
            searched->name);
    }
    ORR_TRY(ORR_UNLIKELY(ours->fraction != 0) ? check_fraction(ours) : ORR_OK);
    ORR_TRY(check_components(schema, ours->required, ours->required_count, "required"));
    return check_components(schema, ours->excluded, ours->excluded_count, "excluded");
}

orr_status orr_filter_read_present(const orr_schema *schema, const orr_record *searched,
                                   const orr_filter *theirs, orr_filter *ours,
                                   orr_rows_wanted *rows)
{
    ORR_TRY(orr_filter_read(schema, searched, theirs, ours, rows));
    return ours->as_of == 0
               ? ORR_OK
               : ORR_FAIL(ORR_INVALID,
                          "the filter has `as_of`, but only a search can ask the past");
}
