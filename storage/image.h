/* The image of a world: how a checkpoint lays it out in the store's blocks.
 *
 * It is a set of streams of bytes, each cut into blocks of ORR_BLOCK_MAX. A stream is a column of a
 * table, a group of lists, or one of the four below. docs/file-format.md has the layout of each. */
#ifndef ORR_STORAGE_IMAGE_H
#define ORR_STORAGE_IMAGE_H

#include "base/pool.h"
#include "storage/disk/blocks.h"
#include "storage/disk/checkpoint.h"
#include "storage/rows/world.h"

/* The streams of table 0. In any other table, stream 0 is the ids and the rest are components. */
enum { ORR_STREAM_HEAD, ORR_STREAM_SCHEMA, ORR_STREAM_FREE_IDS, ORR_STREAM_TABLES };

static inline uint64_t orr_block_key(uint32_t table, uint32_t stream, uint64_t block)
{
    return (uint64_t)table << 44 | (uint64_t)stream << 32 | block;
}

/* The streams of lists come after all others. */
#define ORR_LIST_STREAMS ((uint64_t)1 << 63)
enum { ORR_LIST_BLOCK_BITS = 30, ORR_LIST_GROUP_BITS = 31 - ORR_LIST_GROUP_SHIFT };

static inline uint64_t orr_list_stream(orr_component component, uint64_t group)
{
    return ORR_LIST_STREAMS | ((uint64_t)component << ORR_LIST_GROUP_BITS | group)
                                  << ORR_LIST_BLOCK_BITS;
}

static inline size_t orr_blocks_for(size_t bytes)
{
    return (bytes + ORR_BLOCK_MAX - 1) / ORR_BLOCK_MAX;
}

/* Where in time a world is. */
typedef struct orr_tick_time {
    uint64_t tick;
    uint64_t resume_tick; /* One above the tick of the last commit. */
} orr_tick_time;

/* The head stream, as it is stored. */
typedef struct orr_image_head {
    orr_tick_time time;
    uint64_t closed; /* 1 if orr_close() wrote it. */
    uint64_t entities;
    uint64_t schema_bytes;
    uint64_t free_ids;
    uint64_t table_list_bytes;
    orr_id_bounds bounds;
} orr_image_head;

/* Puts into `checkpoint` what has changed since the world was last loaded or saved, or replaces
 * everything if it never was. It takes fenced values where there are any. The caller must then
 * store it. */
orr_status orr_image_save(orr_world *world, orr_tick_time time, bool closed, orr_pool *pool,
                          orr_checkpoint *checkpoint);

/* Puts in the whole world as it is now, for another folder. */
orr_status orr_image_export(orr_world *world, orr_tick_time time, bool closed, orr_pool *pool,
                            orr_checkpoint *checkpoint);

/* Notes that the store holds the world as it is, under `head`. Saving and loading call it. */
void orr_image_note_stored(orr_world *world, const orr_image_head *head);

/* Makes the next save a whole one. */
void orr_image_forget(orr_world *world);

/* Reads blocks from any source, in the order of the three calls below. Statuses: ORR_CORRUPT. */
typedef struct orr_image_reader {
    const orr_block_source *source;
    size_t next;
    orr_image_head head;
} orr_image_reader;

orr_status orr_image_load_head(orr_image_reader *reader);

/* `known` is as for orr_schema_decode(). */
orr_status orr_image_load_schema(orr_heap *heap, orr_image_reader *reader, const orr_schema *known,
                                 const orr_schema **schema);

/* `world` has the schema's components and no tables. Transient values get their defaults, and
 * nothing is linked or indexed. */
orr_status orr_image_load_world(orr_image_reader *reader, orr_world *world);

#endif
