/* What every kind of index does, so that a commit, the fence, a migration and the check can each
 * treat them all in one loop. Asking an index a question is not here: that differs by kind.
 *
 * An index has an entry for each row of its component, or a rule's any number. It remembers them
 * in side columns, so it can find them again after the row's value has been overwritten in place.
 *
 * Any number of threads may make the calls that take a const index. The others need exclusive
 * access to it. */
#ifndef ORR_STORAGE_ROWS_INDEX_H
#define ORR_STORAGE_ROWS_INDEX_H

#include "base/log.h"
#include "schema/record.h"
#include "storage/rows/column.h"

#include <orrery/inspect.h>
#include <orrery/tick.h>

typedef struct orr_index_kind orr_index_kind;

/* When an index catches up with a write. Rows enter and leave every index at the commit. */
typedef enum orr_index_timing {
    ORR_FOLLOWS_COMMITS, /* Its component is versioned. */
    ORR_FOLLOWS_FENCES,  /* Its component is written in place. */
    ORR_FOLLOWS_NOTHING, /* A static tree, until it is rebuilt. */
    /* A rule's, on a component that is written in place. It follows commits, and catches up with
     * the rest before a destroy and at a fence: see txn/state/references.h. */
    ORR_FOLLOWS_DESTROYS
} orr_index_timing;

/* Which rows an index has, or a question is about. */
typedef enum orr_rows_wanted {
    ORR_ENABLED_ROWS = 1,
    ORR_DISABLED_ROWS = 2,
    ORR_ALL_ROWS = 3
} orr_rows_wanted;

/* Of a caller's flags. Statuses: ORR_INVALID for both ORR_WITH_DISABLED and ORR_ONLY_DISABLED. */
static inline orr_status orr_rows_of_flags(uint32_t flags, orr_rows_wanted *rows)
{
    if (ORR_UNLIKELY((flags & ORR_WITH_DISABLED) && (flags & ORR_ONLY_DISABLED))) {
        return ORR_FAIL(ORR_INVALID, "give ORR_WITH_DISABLED or ORR_ONLY_DISABLED, not both");
    }
    *rows = flags & ORR_WITH_DISABLED   ? ORR_ALL_ROWS
            : flags & ORR_ONLY_DISABLED ? ORR_DISABLED_ROWS
                                        : ORR_ENABLED_ROWS;
    return ORR_OK;
}

/* What one commit does to an index. It is the committer's alone. */
typedef struct orr_index_work {
    uint64_t serial; /* Of the write set that the rest is about. */
    size_t inserts;
    size_t updates;
    size_t removals;
    size_t entries; /* That the first two bring, if its kind counts them. */
} orr_index_work;

/* The first member of each kind's own struct. Only its last two members ever change. */
typedef struct orr_index {
    const orr_index_kind *kind;
    const orr_record *record;
    const orr_field *field;
    const orr_key_spec *key;    /* NULL unless its entries are keys in a B-tree. */
    const orr_column *values;   /* The component's. */
    const orr_column *matrices; /* LocalToWorld, if the entries depend on it too, or else NULL. */
    orr_index_timing follows;
    uint32_t position; /* Among its component's indexes. */
    /* An index of the enabled rows has a twin for the disabled ones, so that those cost a search
     * nothing. The two name each other, and share their position and their side columns. */
    orr_rows_wanted rows;
    struct orr_index *twin;
    orr_index_work work;
    uint64_t passes; /* Refreshes of any rows, and rebuilds. Guarded as the entries are. */
} orr_index;

/* Whether a commit's write reaches it at once. */
static inline bool orr_index_takes_writes(const orr_index *index)
{
    return index->follows == ORR_FOLLOWS_COMMITS || index->follows == ORR_FOLLOWS_DESTROYS;
}

/* Where the check sends a problem with one entity, which the thread's message describes. */
typedef struct orr_problem_sink {
    void (*report)(void *context, uint32_t kind, orr_entity entity);
    void *context;
} orr_problem_sink;

/* What an entry of a private index is made from. */
typedef struct orr_entry_source {
    /* Of the component. NULL to copy the entry at `location`, if the index has rows. */
    const void *value;
    const orr_matrix *matrix; /* The entity's LocalToWorld, or NULL if it has none. */
    uint32_t location;
    bool is_in_twin; /* That entry is in the index's twin. */
} orr_entry_source;

struct orr_index_kind {
    /* Frees what the index holds. Its component frees the struct and the side columns. */
    void (*destroy)(orr_index *index);

    /* Whether two values of the component would have different entries. */
    bool (*differs)(const orr_index *index, const void *a, const void *b);

    /* How many entries a value would bring to the row at `location`, or for ORR_NO_LOCATION to a
     * new row. Their sum is reserved as inserts. NULL if every row has one entry. */
    size_t (*count_arrivals)(const orr_index *index, uint32_t location, const void *value);

    /* A commit reserves first, and then nothing that it calls can fail. Rows are removed while they
     * are still where they were, and inserted or updated once they have their new values. */
    orr_status (*reserve)(orr_index *index, size_t inserts, size_t updates);
    void (*remove)(orr_index *index, const orr_vec32 *locations);
    void (*update)(orr_index *index, uint32_t location);
    void (*insert)(orr_index *index, const orr_row_ranges *rows);
    /* A row has moved to `location`, with its side columns. NULL if entries do not name rows. */
    void (*relocate)(orr_index *index, uint32_t location);

    /* The fence's pass: follows `rows` to their current values, and adds to `stats`. After a
     * failure the index is sound, and the same call finishes the job. */
    orr_status (*refresh)(orr_index *index, const orr_row_ranges *rows, const orr_logger *logger,
                          orr_fence_stats *stats);

    /* Indexes `rows` and no others. Their side columns may be uninitialised. */
    orr_status (*rebuild)(orr_index *index, const orr_row_ranges *rows);

    /* Gives back memory after the world has shrunk, and gives its cost, in bytes copied. NULL if
     * removals give back all that there is to give. */
    size_t (*shrink)(orr_index *index);

    /* `rows` are all of the component's. Gives ORR_CORRUPT for damage that ends the check of this
     * index, and sends what is wrong with single entities to `problems`. */
    orr_status (*validate)(const orr_index *index, const orr_row_ranges *rows,
                           const orr_problem_sink *problems);

    /* Finds two entities that break a unique constraint. NULL if the kind has none. */
    bool (*find_duplicate)(const orr_index *index, orr_entity pair[2]);

    /* The entries of a private index: see storage/rows/private_index.h. `*note` is kept for each
     * entity, starts as 0, and is the kind's to use. A failed put changes nothing. */
    struct {
        orr_status (*create)(orr_heap *heap, const orr_index *index, void **entries);
        orr_status (*put)(void *entries, const orr_index *index, orr_entity entity,
                          orr_entry_source source, uint64_t *note);
        void (*remove)(void *entries, orr_entity entity, uint64_t note);
        void (*destroy)(void *entries);
    } private_entries;
};

#endif
