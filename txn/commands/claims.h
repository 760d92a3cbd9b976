/* Which commands must be skipped for a run of them to end with every unique key unique.
 *
 * Keys are judged on the end state, as a transaction's are, so two entities can swap theirs. Where
 * several end with one key, it goes to whoever has had it the longest. A loser's last command is
 * refused, which leaves it with the key that it had before; if that has been taken meanwhile, the
 * two are judged in turn. A new entity that loses is refused whole. Each claim is refused at most
 * once, so the work is linear however far that spreads. */
#ifndef ORR_TXN_COMMANDS_CLAIMS_H
#define ORR_TXN_COMMANDS_CLAIMS_H

#include "txn/commands/skips.h"

/* The unique keys of one component of one entity, as one command left them. */
typedef struct orr_claim {
    orr_entity entity;
    const orr_record *record;
    const void *subject; /* What to refuse. NULL for the state before the first command. */
    bool is_of_spawn;    /* The subject is the entity's spawn, and not one command. */
    bool is_absent;      /* The entity lacks the component. */
    size_t previous;     /* Claims are numbered from 1, and 0 is none. */
    size_t keys;         /* In the bytes: for each key, the claim that brought it, and the key. */
} orr_claim;

/* Zeroed, it is empty. */
typedef struct orr_claims {
    ORR_VEC(orr_claim) all;
    orr_map newest; /* By orr_aspect_code(). */
    orr_bytes keys;
} orr_claims;

/* Notes that a command has turned the value `before` into `after`. Either is NULL where the entity
 * lacks the component. `claim` has its first four members set. */
orr_status orr_claims_add(orr_heap *heap, orr_claims *claims, orr_claim claim, const void *before,
                          const void *after);

/* Refuses the losers in `skips`, given what `txn` has staged, and forgets the claims. Unless it
 * `is_final`, it may leave some who lost only to another loser, to be judged when that one is gone.
 */
orr_status orr_claims_judge(orr_claims *claims, orr_transaction *txn, orr_skips *skips,
                            bool is_final);

void orr_claims_free(orr_claims *claims);

#endif
