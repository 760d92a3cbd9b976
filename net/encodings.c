#include "net/encodings.h"

#include "net/parts.h"

static orr_encoding *newest_of(const orr_encodings *encodings, uint64_t key)
{
    const uint64_t *address = orr_map_find(&encodings->newest, key);
    return address != NULL ? (orr_encoding *)(uintptr_t)*address : NULL;
}

/* NULL if there is no memory. */
static orr_encoding *encode(const orr_mirror *mirror, const orr_cell *cell, bool is_owner)
{
    enum { HEAD_BYTES = 16 };
    /* A string of one byte grows most: to two, and a bit. */
    const size_t growth = orr_sent_at(mirror, cell->index)->fields.count > 0 ? 3 : 1;
    const size_t limit = HEAD_BYTES + growth * orr_cell_bytes(mirror, cell);
    orr_encoding *made = orr_alloc(mirror->heap, sizeof *made + limit + ORR_BITS_SLACK);
    if (made != NULL) {
        orr_bit_writer out = orr_bits_into(made->bytes, limit);
        orr_put_bits(&out, ORR_UPDATE, 1);
        orr_put_whole_part(&out, mirror, cell, is_owner);
        orr_put_bits(&out, 0, 1);
        ORR_ASSERT(!orr_bits_overflowed(&out));
        *made = (orr_encoding){.round = mirror->round, .bits = orr_bits_written(&out)};
    }
    return made;
}

static orr_status find_or_make(orr_encodings *encodings, const orr_mirror *mirror,
                               orr_entity entity, const orr_cell *cell, bool is_owner,
                               orr_encoding **encoding)
{
    const uint64_t key =
        (uint64_t)ORR_SLOT_OF(entity) << 32 | (uint64_t)cell->index << 1 | is_owner;
    orr_encoding *found = newest_of(encodings, key);
    if (found == NULL || found->entity != entity ||
        orr_cell_has_news(mirror, cell, (orr_need){found->round, .is_owner = is_owner})) {
        ORR_TRY(orr_map_reserve(mirror->heap, &encodings->newest, 1));
        found = encode(mirror, cell, is_owner);
        if (found == NULL) {
            return ORR_NO_MEMORY;
        }
        found->owner = encodings;
        found->key = key;
        found->entity = entity;
        *orr_map_put(&encodings->newest, key) = (uintptr_t)found;
    }
    found->references++;
    *encoding = found;
    return ORR_OK;
}

orr_status orr_encoding_take(orr_encodings *encodings, const orr_mirror *mirror, orr_entity entity,
                             const orr_cell *cell, bool is_owner, orr_encoding **encoding)
{
    pthread_mutex_lock(&encodings->mutex);
    const orr_status status = find_or_make(encodings, mirror, entity, cell, is_owner, encoding);
    pthread_mutex_unlock(&encodings->mutex);
    return status;
}

void orr_encoding_release(orr_encoding *encoding)
{
    if (encoding == NULL) {
        return;
    }
    orr_encodings *encodings = encoding->owner;
    pthread_mutex_lock(&encodings->mutex);
    const bool is_last = --encoding->references == 0;
    if (is_last && newest_of(encodings, encoding->key) == encoding) {
        orr_map_remove(&encodings->newest, encoding->key);
    }
    pthread_mutex_unlock(&encodings->mutex);
    orr_free(is_last ? encoding : NULL);
}
