/* The keys and values of the LMDB file, as docs/file-format.md describes them. */
#ifndef ORR_STORAGE_DISK_FORMAT_H
#define ORR_STORAGE_DISK_FORMAT_H

#include "storage/disk/store.h"

#include <lmdb.h>

#define ORR_DATA_FILE "data.mdb"

/* `return ORR_DAMAGED(folder, "page %d is ...", page)` names the file and what is wrong with it. */
#define ORR_DAMAGED(folder, ...) (orr_describe_damage((folder), __VA_ARGS__), ORR_CORRUPT)

__attribute__((cold)) void orr_describe_damage(const char *folder, const char *format, ...)
    ORR_PRINTF(2, 3);

/* The status and message for a result of LMDB, which may be success. `action` is a verb. */
orr_status orr_lmdb_status(int result, const char *action, const char *folder);

/* The head sorts last so that it shares a page with the end of the journal: a commit changes both.
 */
typedef enum orr_value_kind {
    ORR_VALUE_BLOCK = 'B',
    ORR_VALUE_JOURNAL = 'J',
    ORR_VALUE_HEAD = 'Z'
} orr_value_kind;

enum { ORR_VALUE_CHECKSUM_SIZE = 8 };

/* The kind, then a big-endian number. */
typedef struct orr_value_key {
    uint8_t bytes[9];
} orr_value_key;

orr_value_key orr_value_key_make(orr_value_kind kind, uint64_t number);

/* False unless `key` is one of `kind`. */
bool orr_value_key_parse(const MDB_val *key, orr_value_kind kind, uint64_t *number);

uint64_t orr_value_checksum(const orr_value_key *key, const void *bytes, size_t size);

typedef struct orr_value {
    uint64_t checksum;
    const uint8_t *bytes;
    size_t size;
} orr_value;

/* Splits what LMDB holds into checksum and bytes. False if it is too short for that. */
bool orr_value_split(const MDB_val *stored, orr_value *value);

/* Splits it, and checks it against its key. */
orr_status orr_value_verify(orr_value_kind kind, uint64_t number, const MDB_val *stored,
                            const char *folder, orr_value *value);

/* What the values of one kind add up to. An old version of a value has a good checksum of its own,
 * and only the digest shows it. */
typedef struct orr_totals {
    uint64_t count;
    uint64_t bytes;
    uint64_t digest; /* The sum of the checksums. */
} orr_totals;

static inline void orr_totals_add(orr_totals *totals, const orr_value *value)
{
    totals->count++;
    totals->bytes += value->size;
    totals->digest += value->checksum;
}

static inline void orr_totals_remove(orr_totals *totals, const orr_value *value)
{
    totals->count--;
    totals->bytes -= value->size;
    totals->digest -= value->checksum;
}

/* Stored as it lies in memory, and rewritten by every LMDB transaction. */
typedef struct orr_head {
    char magic[8];
    uint64_t version;
    uint8_t uuid[ORR_UUID_SIZE];
    uint64_t transaction; /* LMDB's id of the one that wrote it. */
    orr_store_extent extent;
    orr_totals blocks;
    orr_totals journal;
} orr_head;

_Static_assert(sizeof(orr_head) == 104, "the head is part of the file format");

/* The head of a database that has no values yet. */
orr_head orr_head_make(const uint8_t uuid[ORR_UUID_SIZE], uint64_t sequence);

/* Reads and checks the head that `cursor` sees. */
orr_status orr_head_read(MDB_cursor *cursor, const char *folder, orr_head *head);

#endif
