/* Reading which entities a dump has, and which components each has, for read.c. */
#ifndef ORR_ENGINE_DUMP_READ_ENTITIES_H
#define ORR_ENGINE_DUMP_READ_ENTITIES_H

#include "engine/dump/scan.h"
#include "storage/rows/world.h"

/* Slots that are neither an entity's nor listed as free. Each costs memory that nothing in the file
 * stands for. */
enum { ORR_DUMP_MOST_UNLISTED_SLOTS = 1 << 24 };

/* Gives `world`, which has the dump's schema and no tables, its rows, parents and free ids. Every
 * other value is its default. */
void orr_dump_read_entities(orr_dump_reader *reader, orr_id_bounds bounds, orr_world *world);

#endif
