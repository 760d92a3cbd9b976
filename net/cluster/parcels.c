#include "net/cluster/parcels.h"

_Static_assert(ORR_BAG_PARCELS == 256 && ORR_BAG_BYTES == 4194304, "the statement has them too");

/* It fetches in a real write, so what it gives is replicated before anything is built on it.
 * Parcels that were refused come last, and so hold up no other. */
static const char settle[] =
    "WITH z AS (UPDATE zones SET" ORR_RENEWED ORR_IN_TURN " RETURNING id, name, lease),"
    " marked AS (INSERT INTO posted SELECT z.id, entity FROM z, unnest($3) AS entity"
    "  ON CONFLICT DO NOTHING RETURNING entity),"
    " sent AS (INSERT INTO parcels (source, target, old_root, bytes, retry_at, problem)"
    "  SELECT z.name, o.target, o.root, o.bytes,"
    "   CASE o.problem WHEN '' THEN '-infinity' ELSE 'infinity' END::timestamptz, o.problem"
    "  FROM z, unnest($3, $4, $5, $6, $12) AS o (entity, target, root, bytes, problem)"
    "  WHERE o.entity IN (SELECT entity FROM marked)),"
    " unmarked AS (DELETE FROM posted USING z WHERE zone = # AND $7 <> 0 AND entity <> ALL ($3)),"
    " taken AS (DELETE FROM parcels p USING z, unnest($8, $9) AS r (number, salt)"
    "  WHERE p.number = r.number AND p.salt = r.salt),"
    " refused AS (UPDATE parcels p SET problem = r.problem, retry_at = clock_timestamp() + z.lease"
    "  FROM z, unnest($10, $11) AS r (number, problem)"
    "  WHERE p.number = r.number AND p.number <> ALL ($8))"
    " SELECT p.number, p.salt, p.source, p.problem <> '', p.bytes FROM z LEFT JOIN LATERAL ("
    "  SELECT *, sum(octet_length(bytes)) OVER (ORDER BY retry_at, number) AS total FROM parcels"
    "  WHERE target = z.name AND retry_at <= statement_timestamp()"
    "  AND number <> ALL ($8) AND number <> ALL ($10) ORDER BY retry_at, number LIMIT 256) AS p"
    " ON p.total - octet_length(p.bytes) < 4194304";

enum { ENTITIES, TARGETS, ROOTS, PIECES, TAKEN, SALTS, REFUSED, REASONS, HOLDS, ARRAY_COUNT };

static const char held[] = "it is held, since it came with a restored or moved world and may have "
                           "arrived before; send it or discard it";

static orr_status list_outgoing(orr_zone_shared *shared, const orr_mailbag *bag,
                                const orr_outgoing *parcel, orr_pg_array *arrays)
{
    const uint8_t *bytes = bag->bytes.items + parcel->offset;
    const orr_bytes *piece = &shared->packer.piece;
    orr_heap *heap = shared->heap;
    const orr_entity root = orr_take_u64(&(orr_byte_reader){bytes, parcel->size, false});
    ORR_TRY(orr_piece_make(&shared->packer, bytes, parcel->size, 0));
    ORR_TRY(orr_pg_array_add(heap, &arrays[ENTITIES], orr_pg_number(parcel->entity)));
    ORR_TRY(orr_pg_array_add(heap, &arrays[TARGETS], orr_pg_text(parcel->label.target.text)));
    ORR_TRY(orr_pg_array_add(heap, &arrays[ROOTS], orr_pg_number(root)));
    ORR_TRY(orr_pg_array_add(heap, &arrays[HOLDS],
                             orr_pg_bytes(held, parcel->label.is_held ? strlen(held) : 0)));
    return orr_pg_array_add(heap, &arrays[PIECES], orr_pg_bytes(piece->items, piece->count));
}

static orr_status send_bag(orr_zone_shared *shared, const orr_mailbag *bag, orr_pg_array *arrays)
{
    orr_heap *heap = shared->heap;
    for (size_t at = 0; at < bag->outgoing.count; at++) {
        ORR_TRY(list_outgoing(shared, bag, &bag->outgoing.items[at], arrays));
    }
    for (size_t at = 0; at < bag->receipts.count; at++) {
        const orr_receipt *receipt = &bag->receipts.items[at].receipt;
        ORR_TRY(orr_pg_array_add(heap, &arrays[TAKEN], orr_pg_number(receipt->number)));
        ORR_TRY(orr_pg_array_add(heap, &arrays[SALTS], orr_pg_number(receipt->salt)));
    }
    for (size_t at = 0; at < bag->refusals.count; at++) {
        const orr_refusal *refusal = &bag->refusals.items[at];
        ORR_TRY(orr_pg_array_add(heap, &arrays[REFUSED], orr_pg_number(refusal->number)));
        /* As bytes, since a message may be cut in the middle of a character. */
        ORR_TRY(orr_pg_array_add(heap, &arrays[REASONS],
                                 orr_pg_bytes(refusal->reason, strlen(refusal->reason))));
    }
    return orr_lease_check(
        &shared->pg,
        ORR_PG_RUN(&shared->pg, settle, ORR_TURN_OF(&shared->row),
                   orr_pg_array_value(&arrays[ENTITIES]), orr_pg_array_value(&arrays[TARGETS]),
                   orr_pg_array_value(&arrays[ROOTS]), orr_pg_array_value(&arrays[PIECES]),
                   orr_pg_number(bag->has_all_outgoing), orr_pg_array_value(&arrays[TAKEN]),
                   orr_pg_array_value(&arrays[SALTS]), orr_pg_array_value(&arrays[REFUSED]),
                   orr_pg_array_value(&arrays[REASONS]), orr_pg_array_value(&arrays[HOLDS])));
}

static orr_status take_incoming(orr_heap *heap, orr_mailbag *bag, orr_pg_row in)
{
    orr_incoming parcel = {.offset = bag->bytes.count};
    parcel.receipt.number = orr_pg_next_number(&in);
    parcel.receipt.salt = orr_pg_next_number(&in);
    parcel.source = orr_pg_next_name(&in);
    parcel.was_refused = orr_pg_next_number(&in);
    const orr_byte_reader piece = orr_pg_next_bytes(&in);
    parcel.size = piece.left;
    orr_encoder out = {heap, &bag->bytes, ORR_OK};
    orr_put(&out, piece.at, piece.left);
    ORR_TRY(out.status);
    return parcel.receipt.number != 0 ? ORR_VEC_APPEND(heap, &bag->incoming, parcel) : ORR_OK;
}

orr_status orr_parcels_settle(orr_zone_shared *shared, orr_mailbag *bag)
{
    orr_pg_array arrays[ARRAY_COUNT] = {0};
    for (size_t at = 0; at < ARRAY_COUNT; at++) {
        arrays[at].type = at == TARGETS                   ? ORR_PG_TEXT
                          : at == PIECES || at >= REASONS ? ORR_PG_BYTEA
                                                          : ORR_PG_BIGINT;
    }
    const orr_status status = send_bag(shared, bag, arrays);
    for (size_t at = 0; at < ARRAY_COUNT; at++) {
        ORR_VEC_FREE(&arrays[at].bytes);
    }
    ORR_TRY(status);
    /* Those for which there is no memory are fetched again. */
    for (int row = 0; row < orr_pg_rows(&shared->pg); row++) {
        (void)take_incoming(shared->heap, bag, orr_pg_row_at(&shared->pg, row));
    }
    return ORR_OK;
}

orr_status orr_parcels_peek(orr_zone_shared *shared, bool *has_mail)
{
    static const char peek[] = "SELECT EXISTS (SELECT FROM parcels WHERE target = zones.name"
                               " AND retry_at <= statement_timestamp()) FROM zones" ORR_IN_TURN;
    ORR_TRY(orr_lease_check(&shared->pg, ORR_PG_RUN(&shared->pg, peek, ORR_TURN_OF(&shared->row))));
    orr_pg_row in = orr_pg_row_at(&shared->pg, 0);
    *has_mail = orr_pg_next_number(&in);
    return ORR_OK;
}

void orr_mailbag_free(orr_mailbag *bag)
{
    ORR_VEC_FREE(&bag->outgoing);
    ORR_VEC_FREE(&bag->receipts);
    ORR_VEC_FREE(&bag->refusals);
    ORR_VEC_FREE(&bag->incoming);
    ORR_VEC_FREE(&bag->bytes);
}
