/* Playing a recorded transaction. Its body stages into playback's own transaction, behind a
 * savepoint, so it sees all that went before and is part of the one commit. */
#include "txn/commands/player.h"
#include "txn/scan.h"
#include "txn/state/savepoint.h"

/* Each body has a handle of its own, so that one which is kept is refused in the next. */
static orr_status call_body(orr_player *player, orr_txn_fn *body, void *argument)
{
    orr_transaction *txn = player->txn;
    orr_callback_scope scope = {txn->heap, "a recorded transaction", .lent = txn};
    orr_clear_message();
    orr_callback_enter(&scope);
    const orr_status status = orr_callback_gave(body(argument, orr_txn_handle(txn)));
    orr_callback_leave(&scope);
    orr_ticket_cancel(&txn->owner->tickets, &txn->ticket);
    return status == ORR_OK ? orr_txn_check_staging(txn) : status;
}

static orr_status check_keys(orr_transaction *txn, orr_aspect written)
{
    orr_place place;
    ORR_TRY(orr_view_look(txn, written.entity, &place));
    for (uint32_t at = 0; place.table != NULL && at < place.table->indexed_count; at++) {
        const orr_record *record = orr_txn_schema(txn)->components[place.table->indexed[at]];
        if (written.aspect == ORR_STRUCTURE || written.aspect == record->id) {
            ORR_TRY(orr_check_unique(txn, place.entity, record,
                                     orr_view_value(txn, &place, record->id),
                                     txn->snapshot.sequence));
        }
    }
    return ORR_OK;
}

static orr_status guard(orr_player *player, orr_entity entity, uint32_t aspect)
{
    const uint64_t key = orr_aspect_key(entity, aspect);
    return orr_map_find(&player->transacted, key) != NULL
               ? ORR_OK
               : orr_map_set(player->txn->heap, &player->transacted, key, player->author);
}

/* Keeps the plain commands of other chunks and systems from undoing a part of what the body did. */
static orr_status guard_writes(orr_player *player)
{
    const orr_savepoint *point = &player->txn->writes.savepoint;
    const orr_schema *schema = orr_txn_schema(player->txn);
    for (size_t at = 0; at < point->written.count; at++) {
        const orr_aspect written = point->written.items[at];
        if (written.aspect == ORR_STRUCTURE ||
            schema->components[written.aspect]->storage == ORR_VERSIONED) {
            ORR_TRY(guard(player, written.entity, written.aspect));
            ORR_TRY(guard(player, written.entity, ORR_STRUCTURE));
        }
    }
    return ORR_OK;
}

orr_status orr_play_transaction(orr_player *player, const orr_command *command)
{
    orr_transaction *txn = player->txn;
    orr_write_set *set = &txn->writes;
    orr_txn_fn *body;
    const size_t size = command->size - sizeof body;
    memcpy(&body, command + 1, sizeof body);
    /* The body may change its argument, and a playback that fails will call it again. */
    ORR_TRY(ORR_VEC_RESERVE(txn->heap, &player->value, size));
    orr_copy_value(player->value.items, (const uint8_t *)(command + 1) + sizeof body, size);
    if (txn->ticket == NULL) {
        ORR_TRY(orr_ticket_issue(txn->heap, &txn->owner->tickets, txn, &txn->ticket));
    }

    orr_savepoint_open(set);
    orr_status status = call_body(player, body, size > 0 ? player->value.items : NULL);
    for (size_t at = 0; status == ORR_OK && at < set->savepoint.written.count; at++) {
        status = check_keys(txn, set->savepoint.written.items[at]);
    }
    if (status == ORR_OK) {
        ORR_TRY(orr_savepoint_release(set));
        return guard_writes(player);
    }
    /* Whatever the status: a body that always fails must not stop every frame. */
    txn->spoiled = ORR_OK;
    ORR_TRY(orr_skips_add(&player->skips, status, ORR_NONE, player->buffer->system));
    return orr_savepoint_roll_back(set, true);
}
