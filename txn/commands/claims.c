#include "txn/commands/claims.h"

#include "schema/value.h"
#include "storage/rows/index_key.h"
#include "txn/unique.h"

#include <xxhash.h>

/* One unique key of a claim. */
typedef struct claimed_key {
    const orr_key_spec *spec; /* NULL after the last. */
    uint32_t next_index;      /* In the record's `keys`. */
    size_t offset;            /* Of `since`, which the key follows. */
} claimed_key;

static claimed_key next_key(const orr_record *record, claimed_key key)
{
    key.offset += key.spec != NULL ? sizeof(uint64_t) + key.spec->width : 0;
    key.spec = NULL;
    while (key.spec == NULL && key.next_index < record->index_count) {
        const orr_key_spec *spec = &record->keys[key.next_index++];
        key.spec = orr_key_is_unique(spec) ? spec : NULL;
    }
    return key;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `key` is declared. */
#define EACH_KEY(key, claim)                                                                       \
    for (claimed_key key = next_key((claim)->record, (claimed_key){.offset = (claim)->keys});      \
         key.spec != NULL && !(claim)->is_absent; key = next_key((claim)->record, key))
/* NOLINTEND(bugprone-macro-parentheses) */

static const uint8_t *bytes_at(const orr_claims *claims, size_t offset)
{
    return claims->keys.items + offset + sizeof(uint64_t);
}

/* The number of the claim from which on its entity has had a key, or 0 for before them all. */
static uint64_t since_at(const orr_claims *claims, size_t offset)
{
    uint64_t since;
    memcpy(&since, claims->keys.items + offset, sizeof since);
    return since;
}

static orr_status push(orr_heap *heap, orr_claims *claims, orr_claim claim, const void *value)
{
    ORR_TRY(ORR_VEC_RESERVE(heap, &claims->all, 1));
    ORR_TRY(orr_map_reserve(heap, &claims->newest, 1));
    ORR_ASSERT(claims->all.items != NULL);
    uint64_t *newest =
        orr_map_put(&claims->newest, orr_aspect_code(claim.entity, claim.record->id));
    const orr_claim *previous = *newest != 0 ? &claims->all.items[*newest - 1] : NULL;
    claim.previous = *newest;
    claim.is_absent = value == NULL;
    claim.keys = claims->keys.count;
    orr_encoder out = {heap, &claims->keys, ORR_OK};
    EACH_KEY (key, &claim) {
        uint8_t bytes[ORR_MAX_KEY_LENGTH];
        const uint32_t width = key.spec->width;
        uint64_t since = previous != NULL ? claims->all.count + 1 : 0;
        orr_key_of_value(key.spec, value, bytes);
        if (previous != NULL && !previous->is_absent) {
            const size_t earlier = previous->keys + (key.offset - claim.keys);
            if (memcmp(bytes, bytes_at(claims, earlier), width) == 0) {
                since = since_at(claims, earlier);
            }
        }
        orr_put_u64(&out, since);
        orr_put(&out, bytes, width);
    }
    ORR_VEC_PUSH(&claims->all, claim);
    *newest = claims->all.count;
    return out.status;
}

static bool has_same_keys(const orr_claim *claim, const uint8_t *a, const uint8_t *b)
{
    EACH_KEY (key, claim) {
        if (orr_key_differs(key.spec, a, b)) {
            return false;
        }
    }
    return true;
}

orr_status orr_claims_add(orr_heap *heap, orr_claims *claims, orr_claim claim, const void *before,
                          const void *after)
{
    if (orr_map_find(&claims->newest, orr_aspect_code(claim.entity, claim.record->id)) == NULL) {
        /* Most writes of an account change its gold and not its name. */
        if (before != NULL && after != NULL && has_same_keys(&claim, before, after)) {
            return ORR_OK;
        }
        ORR_TRY(push(heap, claims, (orr_claim){.entity = claim.entity, .record = claim.record},
                     before));
    }
    return push(heap, claims, claim, after);
}

/* Who has one key, as far as the judging has come. */
typedef struct holding {
    const orr_key_spec *spec;
    size_t offset;     /* Of the key, in some claim to it. */
    orr_entity holder; /* ORR_NONE while it is free. */
    uint64_t since;
    const void *subject; /* Of the holder's claim, or NULL. */
} holding;

/* A claim that has lost a key to `winner`. */
typedef struct refusal {
    const orr_claim *claim;
    size_t holding;
    orr_entity winner;
    bool is_doubtful;
} refusal;

typedef struct judge {
    orr_claims *claims;
    orr_transaction *txn;
    orr_skips *skips;
    ORR_VEC(holding) holdings;
    orr_map by_hash;
    ORR_VEC(refusal) refusals;
    orr_map in_doubt;    /* The entities that have a doubtful refusal. */
    orr_map lost_copies; /* By address. Their other entities still seem to hold keys. */
    orr_vec64 waiting;   /* Aspect keys whose newest claims hold nothing yet. */
} judge;

/* A key starts with the entity that has it and has made no claim, if there is one. */
static orr_status add_holding(judge *self, const orr_record *record, claimed_key key, uint64_t hash)
{
    orr_transaction *txn = self->txn;
    holding made = {.spec = key.spec, .offset = key.offset};
    ORR_TRY(orr_list_holders(txn, record, key.spec, bytes_at(self->claims, key.offset), SIZE_MAX));
    for (size_t at = 0; at < txn->scratch.count; at++) {
        const orr_entity holder = txn->scratch.items[at];
        if (orr_map_find(&self->claims->newest, orr_aspect_code(holder, record->id)) == NULL) {
            made.holder = holder;
        }
    }
    ORR_TRY(orr_map_set(txn->heap, &self->by_hash, hash, self->holdings.count));
    return ORR_VEC_APPEND(txn->heap, &self->holdings, made);
}

/* `*found` lasts until the next call. */
static orr_status find_holding(judge *self, const orr_record *record, claimed_key key,
                               holding **found)
{
    const uint8_t *bytes = bytes_at(self->claims, key.offset);
    const uint32_t width = key.spec->width;
    for (uint64_t hash = XXH3_64bits_withSeed(bytes, width, (uintptr_t)key.spec) | 1;; hash += 2) {
        if (orr_map_find(&self->by_hash, hash) == NULL) {
            ORR_TRY(add_holding(self, record, key, hash));
        }
        ORR_ASSERT(self->holdings.items != NULL);
        *found = &self->holdings.items[*orr_map_find(&self->by_hash, hash)];
        if ((*found)->spec == key.spec &&
            memcmp(bytes_at(self->claims, (*found)->offset), bytes, width) == 0) {
            return ORR_OK;
        }
    }
}

/* The claim that stands for an aspect key, or NULL if there is none or the spawn is refused. */
static const orr_claim *standing(const judge *self, uint64_t aspect_code)
{
    const uint64_t *number = orr_map_find(&self->claims->newest, aspect_code);
    return number != NULL && *number != 0 ? &self->claims->all.items[*number - 1] : NULL;
}

/* A key that any number may have is never held. */
static bool is_contested(const judge *self, const orr_claim *claim, claimed_key key)
{
    return orr_key_is_exclusive(claim->record, key.spec, bytes_at(self->claims, key.offset));
}

static orr_status give_up_keys(judge *self, const orr_claim *claim)
{
    EACH_KEY (key, claim) {
        if (!is_contested(self, claim, key)) {
            continue;
        }
        holding *held;
        ORR_TRY(find_holding(self, claim->record, key, &held));
        held->holder = held->holder == claim->entity ? ORR_NONE : held->holder;
    }
    return ORR_OK;
}

/* Whoever had one of them must be judged again. */
static orr_status take_keys(judge *self, const orr_claim *claim)
{
    EACH_KEY (key, claim) {
        if (!is_contested(self, claim, key)) {
            continue;
        }
        holding *held;
        ORR_TRY(find_holding(self, claim->record, key, &held));
        const orr_entity loser = held->holder;
        held->holder = claim->entity;
        held->subject = claim->subject;
        held->since = since_at(self->claims, key.offset);
        if (loser != ORR_NONE) {
            const uint64_t aspect_code = orr_aspect_code(loser, claim->record->id);
            ORR_TRY(give_up_keys(self, standing(self, aspect_code)));
            ORR_TRY(ORR_VEC_APPEND(self->txn->heap, &self->waiting, aspect_code));
        }
    }
    return ORR_OK;
}

/* Statuses: ORR_DUPLICATE if another entity has had one of its keys for longer. */
static orr_status check_claim(judge *self, const orr_claim *claim)
{
    EACH_KEY (key, claim) {
        if (!is_contested(self, claim, key)) {
            continue;
        }
        holding *held;
        ORR_TRY(find_holding(self, claim->record, key, &held));
        if (held->holder != ORR_NONE && held->since < since_at(self->claims, key.offset)) {
            const refusal lost = {claim, (size_t)(held - self->holdings.items), held->holder,
                                  false};
            ORR_TRY(ORR_VEC_APPEND(self->txn->heap, &self->refusals, lost));
            return ORR_DUPLICATE;
        }
    }
    return ORR_OK;
}

static bool is_of_copy(const orr_claim *claim)
{
    return claim->is_of_spawn && ((const orr_buffered_spawn *)claim->subject)->is_copy;
}

static orr_status withdraw(judge *self, const orr_entity_ref *ref)
{
    for (uint32_t at = 0; at < ref->table->indexed_count; at++) {
        const uint64_t aspect_code = orr_aspect_code(ref->entity, ref->table->indexed[at]);
        const orr_claim *claim = standing(self, aspect_code);
        if (claim != NULL) {
            ORR_TRY(give_up_keys(self, claim));
            *orr_map_find(&self->claims->newest, aspect_code) = 0;
        }
    }
    return ORR_OK;
}

/* Goes back through the claims of one component of one entity, to the newest that can stand. */
static orr_status settle(judge *self, uint64_t aspect_code)
{
    for (const orr_claim *claim; (claim = standing(self, aspect_code)) != NULL;) {
        orr_entity_ref ref;
        ORR_TRY(orr_view_look(self->txn, claim->entity, &ref));
        if (ref.table == NULL) {
            break;
        }
        const orr_status status = check_claim(self, claim);
        if (status != ORR_DUPLICATE) {
            return status == ORR_OK ? take_keys(self, claim) : status;
        }

        if (claim->is_of_spawn) {
            ORR_TRY(is_of_copy(claim) ? orr_map_set(self->txn->heap, &self->lost_copies,
                                                    (uintptr_t)claim->subject, 1)
                                      : ORR_OK);
            return withdraw(self, &ref);
        }
        *orr_map_find(&self->claims->newest, aspect_code) = claim->previous;
    }
    return ORR_OK;
}

static orr_status settle_all(judge *self)
{
    for (size_t at = 0; at < self->claims->all.count; at++) {
        const orr_claim *claim = &self->claims->all.items[at];
        if (claim->previous == 0) {
            ORR_TRY(settle(self, orr_aspect_code(claim->entity, claim->record->id)));
        }
        while (self->waiting.count > 0) {
            ORR_TRY(settle(self, self->waiting.items[--self->waiting.count]));
        }
    }
    return ORR_OK;
}

/* A refusal is doubtful if its winner has since lost the key, or if it follows from a doubtful one.
 * So is a copy's while any other is certain, since it may have copied a key that is refused. Gives
 * how many are `certain`. */
static orr_status find_doubts(judge *self, size_t *certain)
{
    size_t copies = 0;
    for (size_t at = 0; at < self->refusals.count; at++) {
        refusal *lost = &self->refusals.items[at];
        const holding *held = &self->holdings.items[lost->holding];
        lost->is_doubtful = held->holder != lost->winner ||
                            orr_map_find(&self->in_doubt, lost->winner) != NULL ||
                            orr_map_find(&self->in_doubt, lost->claim->entity) != NULL ||
                            (held->subject != lost->claim->subject &&
                             orr_map_find(&self->lost_copies, (uintptr_t)held->subject) != NULL);
        if (lost->is_doubtful) {
            ORR_TRY(orr_map_set(self->txn->heap, &self->in_doubt, lost->claim->entity, 1));
        }
        *certain += !lost->is_doubtful;
        copies += !lost->is_doubtful && is_of_copy(lost->claim);
    }
    for (size_t at = 0; copies < *certain && at < self->refusals.count; at++) {
        self->refusals.items[at].is_doubtful |= is_of_copy(self->refusals.items[at].claim);
    }
    return ORR_OK;
}

/* The doubtful are left to the next judging, unless that would leave nothing settled. */
static orr_status pass_on_refusals(judge *self, bool is_final)
{
    size_t certain = 0;
    ORR_TRY(is_final ? ORR_OK : find_doubts(self, &certain));
    for (size_t at = 0; at < self->refusals.count; at++) {
        const refusal *lost = &self->refusals.items[at];
        if (!lost->is_doubtful || certain == 0) {
            orr_explain_duplicate(lost->claim->record, self->holdings.items[lost->holding].spec,
                                  lost->winner, lost->claim->entity);
            ORR_TRY(orr_skips_refuse(self->skips, lost->claim->subject, ORR_DUPLICATE));
        }
    }
    return ORR_OK;
}

orr_status orr_claims_judge(orr_claims *claims, orr_transaction *txn, orr_skips *skips,
                            bool is_final)
{
    judge self = {.claims = claims, .txn = txn, .skips = skips};
    orr_status status = settle_all(&self);
    status = status == ORR_OK ? pass_on_refusals(&self, is_final) : status;
    ORR_VEC_FREE(&self.refusals);
    orr_map_free(&self.in_doubt);
    orr_map_free(&self.lost_copies);
    ORR_VEC_FREE(&self.holdings);
    orr_map_free(&self.by_hash);
    ORR_VEC_FREE(&self.waiting);
    claims->all.count = claims->keys.count = 0;
    orr_map_clear(&claims->newest);
    return status;
}

void orr_claims_free(orr_claims *claims)
{
    ORR_VEC_FREE(&claims->all);
    orr_map_free(&claims->newest);
    ORR_VEC_FREE(&claims->keys);
}
