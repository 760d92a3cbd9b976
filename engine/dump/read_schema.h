/* Reading a dump's one row about itself, and its schema, for read.c. */
#ifndef ORR_ENGINE_DUMP_READ_SCHEMA_H
#define ORR_ENGINE_DUMP_READ_SCHEMA_H

#include "engine/dump/scan.h"
#include "schema/schema.h"
#include "storage/rows/ids.h"

typedef struct orr_dump_head {
    uint64_t tick;
    orr_id_bounds bounds;
    uint32_t component_limit;
    uint32_t unpinned_from;
    uint32_t archetype_limit;
} orr_dump_head;

/* Statuses: ORR_NOT_DATABASE, ORR_NEWER_FORMAT. */
orr_dump_head orr_dump_read_head(orr_dump_reader *reader);

/* The schema that follows `current`, with one reference, or NULL after a failure. */
const orr_schema *orr_dump_read_schema(orr_dump_reader *reader, const orr_dump_head *head,
                                       const orr_schema *current);

#endif
