/* Playing a recorded transaction. Its body stages into playback's own transaction, behind a
 * savepoint, so it sees all that went before and is part of the one commit. */
#include "txn/commands/play.h"
#include "txn/state/savepoint.h"
#include "txn/unique.h"

/* Each body has a handle of its own, so that one which is kept is refused in the next. */
static orr_status call_body(orr_play *play, orr_txn_fn *body, void *argument)
{
    orr_transaction *txn = play->txn;
    orr_callback_scope scope = {txn->heap, "a recorded transaction", .lent = txn};
    orr_clear_message();
    orr_callback_enter(&scope);
    const orr_status status = orr_callback_gave(body(argument, orr_txn_handle(txn)));
    orr_callback_leave(&scope);
    orr_txn_close_handle(txn);
    return status == ORR_OK ? orr_txn_check_staging(txn) : status;
}

static orr_status check_keys(orr_transaction *txn, orr_aspect written)
{
    orr_entity_ref ref;
    ORR_TRY(orr_view_look(txn, written.entity, &ref));
    for (uint32_t at = 0; ref.table != NULL && at < ref.table->indexed_count; at++) {
        const orr_record *record = orr_txn_schema(txn)->components[ref.table->indexed[at]];
        if (record->has_unique &&
            (written.aspect == ORR_STRUCTURE || written.aspect == record->id)) {
            ORR_TRY(orr_check_unique(txn, ref.entity, record, orr_view_value(txn, &ref, record->id),
                                     txn->snapshot.sequence));
        }
    }
    return ORR_OK;
}

static orr_status guard(orr_play *play, orr_entity entity, uint32_t aspect)
{
    const uint64_t code = orr_aspect_code(entity, aspect);
    return orr_map_find(&play->transacted, code) != NULL
               ? ORR_OK
               : orr_map_set(play->txn->heap, &play->transacted, code, play->author);
}

/* Keeps the plain commands of other chunks and systems from undoing a part of what the body did. */
static orr_status guard_writes(orr_play *play)
{
    const orr_savepoint *point = &play->txn->writes.savepoint;
    const orr_schema *schema = orr_txn_schema(play->txn);
    for (size_t at = 0; at < point->written.count; at++) {
        const orr_aspect written = point->written.items[at];
        if (written.aspect == ORR_STRUCTURE ||
            schema->components[written.aspect]->storage == ORR_VERSIONED) {
            ORR_TRY(guard(play, written.entity, written.aspect));
            ORR_TRY(guard(play, written.entity, ORR_STRUCTURE));
        }
    }
    return ORR_OK;
}

orr_status orr_play_transaction(orr_play *play, const orr_command *command)
{
    orr_transaction *txn = play->txn;
    orr_write_set *set = &txn->writes;
    orr_txn_fn *body;
    const size_t size = command->size - sizeof body;
    memcpy(&body, command + 1, sizeof body);
    /* The body may change its argument, and a playback that fails will call it again. */
    ORR_TRY(ORR_VEC_RESERVE(txn->heap, &play->value, size));
    orr_copy_value(play->value.items, (const uint8_t *)(command + 1) + sizeof body, size);
    if (txn->handle == NULL) {
        ORR_TRY(orr_txn_open_handle(txn));
    }

    orr_savepoint_open(set);
    orr_status status = call_body(play, body, size > 0 ? play->value.items : NULL);
    for (size_t at = 0; status == ORR_OK && at < set->savepoint.written.count; at++) {
        status = check_keys(txn, set->savepoint.written.items[at]);
    }
    if (status == ORR_OK) {
        ORR_TRY(orr_savepoint_release(set));
        return guard_writes(play);
    }
    /* Whatever the status: a body that always fails must not stop every frame. */
    txn->failure = ORR_OK;
    ORR_TRY(orr_skips_add(&play->skips, status, ORR_NONE, play->buffer->system));
    return orr_savepoint_roll_back(set, true);
}
