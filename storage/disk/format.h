/* The keys and values of a data file, as docs/file-format.md describes them. */
#ifndef ORR_STORAGE_DISK_FORMAT_H
#define ORR_STORAGE_DISK_FORMAT_H

#include "storage/disk/segment.h"

enum { ORR_BLOCK_MAX = 16384 - 16 - 8 /* Four pages, less LMDB's header and the checksum. */ };

typedef enum orr_value_kind {
    ORR_VALUE_BLOCK = 'B',
    ORR_VALUE_JOURNAL = 'J', /* Only in format 1. */
    ORR_VALUE_HEAD = 'Z'
} orr_value_kind;

enum { ORR_VALUE_CHECKSUM_SIZE = 8 };

/* The kind, then a big-endian number. */
typedef struct orr_value_key {
    uint8_t bytes[9];
} orr_value_key;

orr_value_key orr_value_key_make(orr_value_kind kind, uint64_t number);

/* False unless `key` is one of `kind`. */
bool orr_value_key_parse(const void *key, size_t size, orr_value_kind kind, uint64_t *number);

uint64_t orr_value_checksum(const orr_value_key *key, const void *bytes, size_t size);

typedef struct orr_value {
    uint64_t checksum;
    const uint8_t *bytes;
    size_t size;
} orr_value;

/* Splits what LMDB holds into checksum and bytes. False if it is too short for that. */
bool orr_value_split(const void *stored, size_t size, orr_value *value);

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

typedef struct orr_keep {
    uint64_t seconds;
    uint64_t bytes;
} orr_keep;

static inline bool orr_keeps_history(orr_keep keep)
{
    return keep.seconds > 0 || keep.bytes > 0;
}

/* Stored as it lies in memory, and rewritten by every LMDB transaction. */
typedef struct orr_head {
    char magic[8];
    uint64_t version;
    uint8_t uuid[ORR_UUID_SIZE];
    uint64_t transaction; /* LMDB's id of the one that wrote it. */
    orr_totals blocks;
    orr_bookmark last; /* The last record that the blocks hold. Its segment is 0 with no log. */
    orr_record_date date;
    uint64_t is_sealed; /* 1 if the writer closed there. */
    orr_keep retention;
} orr_head;

_Static_assert(sizeof(orr_head) == 208, "the head is part of the file format");

/* What format 1 has in place of a log: commits in the data file itself. */
typedef struct orr_old_journal {
    uint64_t last_sequence;
    orr_totals totals;
} orr_old_journal;

/* The head of a file that has no blocks yet, and no log. */
orr_head orr_head_make(const uint8_t uuid[ORR_UUID_SIZE], const orr_position *position,
                       orr_record_date date);

/* Reads a head of any format up to this one. Statuses: ORR_CORRUPT, ORR_NEWER_FORMAT. */
orr_status orr_head_parse(const orr_file *file, const orr_value *value, orr_head *head,
                          orr_old_journal *journal);

#endif
