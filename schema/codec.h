/* A schema as bytes, for the copy that LMDB keeps. Equal schemas give equal bytes. */
#ifndef ORR_SCHEMA_CODEC_H
#define ORR_SCHEMA_CODEC_H

#include "base/bytes.h"
#include "schema/schema.h"

/* Appends to `bytes`. */
orr_status orr_schema_encode(orr_heap *heap, const orr_schema *schema, orr_bytes *bytes);

/* Takes any bytes at any alignment, and validates each record as registration does. The schema
 * comes with one reference. Statuses: ORR_CORRUPT.
 * It shares the records, archetypes and send rules that equal those of `known`, which may be NULL.
 * If nothing differs, it gives `known` itself. */
orr_status orr_schema_decode(orr_heap *heap, const void *bytes, size_t size,
                             const orr_schema *known, const orr_schema **schema);

/* XXH3 of one record's bytes. */
orr_status orr_record_checksum(orr_heap *heap, const orr_record *record, uint64_t *checksum);

#endif
