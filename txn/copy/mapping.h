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
    orr_converter **converters; /* By packed id. NULL for one that is dropped or unused. */
    orr_bitset matched;         /* By packed id. */
    orr_bitset taken;           /* By own id. */
} orr_mapping;

/* What an entity that was packed with `packed`, under the archetype `named` or 0, has here. It
 * makes the converters of its components. Statuses: ORR_SCHEMA, ORR_WOULD_LOSE, ORR_CORRUPT. */
orr_status orr_mapping_signature(orr_mapping *mapping, const orr_signature *packed,
                                 orr_archetype named, orr_signature *own);

void orr_mapping_free(orr_mapping *mapping);

#endif
