/* From the records of a parcel to those of the database that unpacks it. */
#ifndef ORR_TXN_COPY_MAPPING_H
#define ORR_TXN_COPY_MAPPING_H

#include "schema/convert.h"
#include "schema/schema.h"

#include <orrery/copy.h>

/* Zeroed but for its first four members, it is ready. */
typedef struct orr_mapping {
    orr_heap *heap;
    const orr_schema *packed;
    const orr_schema *own;
    const orr_copy_options *options;
    orr_converter **converters; /* By packed id. NULL for one that is dropped. */
} orr_mapping;

/* Matches every component. Statuses: ORR_SCHEMA, ORR_WOULD_LOSE, ORR_CORRUPT. */
orr_status orr_mapping_make(orr_mapping *mapping);

/* What an entity that was packed with `packed`, as one of the archetype `named` or 0, has here.
 * Statuses: the same. */
orr_status orr_mapping_signature(const orr_mapping *mapping, const orr_signature *packed,
                                 orr_archetype named, orr_signature *own);

void orr_mapping_free(orr_mapping *mapping);

#endif
