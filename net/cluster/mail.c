#include "net/cluster/mail.h"

#include <inttypes.h>
#include <orrery/disable.h>
#include <orrery/find.h>
#include <orrery/list.h>
#include <stdio.h>

_Static_assert(ORR_MAX_HAND_OVER_BYTES + sizeof(orr_envelope) == ORR_MAX_LIST_BYTES &&
                   ORR_MAX_LIST_BYTES <= ORR_LARGEST_PIECE,
               "a parcel is one list, and one piece");

static const orr_txn_options at_once = {sizeof at_once, .flags = ORR_TXN_ASYNC};

orr_status orr_mail_register(orr_mail *mail)
{
    const orr_field_desc label[] = {
        ORR_FIELD(orr_label, target, ORR_STRING, .index = ORR_INDEX_ORDERED),
        ORR_FIELD(orr_label, is_held, ORR_BOOL)};
    const orr_field_desc receipt[] = {
        ORR_FIELD(orr_receipt, number, ORR_U64, .index = ORR_INDEX_ORDERED),
        ORR_FIELD(orr_receipt, salt, ORR_U64)};
    orr_component_desc components[] = {
        ORR_INIT(orr_component_desc, .name = "orrery.cluster.Outgoing", .fields = label,
                 .field_count = ORR_COUNT_OF(label), .id = &mail->outgoing),
        ORR_BYTES("orrery.cluster.Contents", ORR_MAX_LIST_BYTES, .id = &mail->contents),
        ORR_INIT(orr_component_desc, .name = "orrery.cluster.Receipt", .fields = receipt,
                 .field_count = ORR_COUNT_OF(receipt), .id = &mail->receipt)};
    orr_db *db = mail->shared->db;
    /* The last numbers that are free, so that they take none which the caller will pin. */
    orr_component number = ORR_MAX_COMPONENTS;
    for (size_t at = 0; at < ORR_COUNT_OF(components); at++) {
        if (orr_component_find(db, components[at].name, &components[at].number) == ORR_OK) {
            continue;
        }
        while (number > 1 && orr_component_next(db, number - 1) == number) {
            number--;
        }
        components[at].number = number--;
    }
    return orr_register(db, &ORR_INIT(orr_schema_desc, .components = components,
                                      .component_count = ORR_COUNT_OF(components)));
}

static orr_status hold_each(void *context, orr_txn *txn)
{
    orr_mail *mail = context;
    ORR_TRY(orr_find_range(txn, mail->outgoing, "target",
                           &ORR_INIT(orr_range, .flags = ORR_WITH_DISABLED), &mail->found));
    for (size_t at = 0; at < mail->found.count; at++) {
        orr_label label;
        ORR_TRY(orr_get(txn, mail->found.entities[at], mail->outgoing, &label, sizeof label));
        label.is_held = true;
        ORR_TRY(orr_set(txn, mail->found.entities[at], mail->outgoing, &label, sizeof label));
    }
    return ORR_OK;
}

orr_status orr_mail_hold_outgoing(orr_mail *mail)
{
    return orr_transact(mail->shared->db, &at_once, hold_each, mail, NULL);
}

/* Handing over */

static orr_status enclose(orr_heap *heap, orr_txn *txn, orr_entity root, const void *message,
                          size_t size, orr_bytes *contents)
{
    const orr_envelope envelope = {root, size};
    orr_parcel parcel = ORR_INIT(orr_parcel);
    orr_encoder out = {heap, contents, orr_pack(txn, root, &parcel)};
    if (out.status == ORR_OK &&
        (size > ORR_MAX_HAND_OVER_BYTES || parcel.size > ORR_MAX_HAND_OVER_BYTES - size)) {
        out.status = ORR_FAIL(ORR_LIMIT,
                              "the subtree packs into %zu bytes and the message has %zu, but a "
                              "hand-over has at most %d",
                              parcel.size, size, ORR_MAX_HAND_OVER_BYTES);
    }
    orr_put(&out, &envelope, sizeof envelope);
    orr_put(&out, message, size);
    orr_put(&out, parcel.bytes, parcel.size);
    orr_parcel_free(&parcel);
    return out.status;
}

/* The destroy comes last, and a parcel with no target is never posted. So a caller who commits
 * after a failure has neither lost the subtree nor doubled it. */
static orr_status stage(const orr_mail *mail, orr_txn *txn, orr_entity root, const orr_label *label,
                        const orr_bytes *contents)
{
    const orr_list list = ORR_LIST(contents->items, contents->count);
    orr_entity entity;
    orr_failure first = {0};
    ORR_TRY(orr_spawn(txn, 0, &entity));
    orr_status status = orr_add(txn, entity, mail->contents, &list, sizeof list);
    status = status == ORR_OK ? orr_disable(txn, entity) : status;
    status = status == ORR_OK ? orr_add(txn, entity, mail->outgoing, label, sizeof *label) : status;
    status = status == ORR_OK ? orr_destroy(txn, root, 0) : status;
    orr_failure_keep(&first, status);
    if (status != ORR_OK) {
        orr_set(txn, entity, mail->outgoing, &(orr_label){0}, sizeof *label);
        orr_destroy(txn, entity, 0);
    }
    return orr_failure_raise(&first);
}

orr_status orr_mail_stage(const orr_mail *mail, orr_txn *txn, orr_entity root, const char *target,
                          const void *message, size_t size)
{
    orr_label label = {0};
    orr_bytes contents = {0};
    ORR_TRY(orr_name_take(&label.target, target, "the target's name"));
    orr_status status = enclose(mail->shared->heap, txn, root, message, size, &contents);
    status = status == ORR_OK ? stage(mail, txn, root, &label, &contents) : status;
    ORR_VEC_FREE(&contents);
    return status;
}

/* Arriving */

typedef struct delivery {
    const orr_mail *mail;
    const orr_incoming *parcel;
    orr_byte_reader subtree;
    orr_arrival arrival;
} delivery;

static orr_status admit(const orr_zone_desc *desc, orr_txn *txn, const orr_arrival *arrival)
{
    orr_fail(ORR_OK, "");
    const orr_status status = desc->admit(desc->context, txn, arrival);
    return status != ORR_OK && orr_error_message()[0] == '\0'
               ? ORR_FAIL(status, "the admit callback gave %s", orr_status_name(status))
               : status;
}

static orr_status unpack(void *context, orr_txn *txn)
{
    delivery *work = context;
    const orr_mail *mail = work->mail;
    const orr_zone_desc *desc = &mail->shared->desc;
    char note[ORR_MESSAGE_SIZE];
    orr_entity receipt;
    snprintf(note, sizeof note, "entity %" PRIu64 " arrives from %s", work->arrival.old_root,
             work->arrival.source);
    ORR_TRY(orr_txn_note(txn, note));
    ORR_TRY(
        orr_unpack(txn, work->subtree.at, work->subtree.left, &mail->unpack, &work->arrival.root));
    const orr_status status = desc->admit != NULL ? admit(desc, txn, &work->arrival) : ORR_OK;
    /* orr_transact() would put a message of its own in place of the callback's. */
    ORR_TRY(status >= ORR_USER ? ORR_CANCELLED : status);
    ORR_TRY(orr_spawn(txn, 0, &receipt));
    ORR_TRY(orr_add(txn, receipt, mail->receipt, &work->parcel->receipt, sizeof(orr_receipt)));
    return orr_disable(txn, receipt);
}

static orr_status deliver(orr_mail *mail, const orr_incoming *parcel)
{
    orr_zone_shared *shared = mail->shared;
    const orr_byte_reader piece = {mail->bag.bytes.items + parcel->offset, parcel->size, false};
    orr_envelope envelope;
    mail->opened.count = 0;
    ORR_TRY(orr_piece_open(&mail->packer, piece, 0, &mail->opened));
    delivery work = {mail, parcel, .subtree = {mail->opened.items, mail->opened.count, false}};
    orr_take_into(&work.subtree, &envelope, sizeof envelope);
    work.arrival =
        ORR_INIT(orr_arrival, .old_root = envelope.root, .source = parcel->source.text,
                 .message = orr_take(&work.subtree, envelope.message_size),
                 .message_size = envelope.message_size, .parcel = parcel->receipt.number);
    if (work.subtree.overrun) {
        return ORR_FAIL(ORR_CORRUPT, "its envelope is cut short");
    }
    ORR_TRY(orr_transact(shared->db, &at_once, unpack, &work, &work.arrival.sequence));
    orr_shared_lock(shared);
    shared->arrivals++;
    orr_shared_unlock(shared);
    if (shared->desc.arrived != NULL) {
        shared->desc.arrived(shared->desc.context, &work.arrival);
    }
    return ORR_OK;
}

static void refuse(orr_mail *mail, const orr_incoming *parcel)
{
    const orr_zone_shared *shared = mail->shared;
    orr_refusal refusal = {.number = parcel->receipt.number};
    snprintf(refusal.reason, sizeof refusal.reason, "%s", orr_error_message());
    if (!parcel->was_refused) {
        orr_log(&shared->logger, ORR_LOG_WARNING,
                "zone %s cannot unpack parcel %" PRIu64 " from %s, which stays in PostgreSQL: %s",
                shared->name.text, refusal.number, parcel->source.text, refusal.reason);
    }
    /* With no memory for this, it is only tried again sooner. */
    (void)ORR_VEC_APPEND(shared->heap, &mail->bag.refusals, refusal);
}

/* Settling */

static orr_status drop(orr_txn *txn, orr_entity entity)
{
    const orr_status status = orr_destroy(txn, entity, 0);
    return status == ORR_NO_ENTITY ? ORR_OK : status;
}

static orr_status drop_settled(void *context, orr_txn *txn)
{
    const orr_mailbag *bag = context;
    for (size_t at = 0; at < bag->outgoing.count; at++) {
        ORR_TRY(drop(txn, bag->outgoing.items[at].entity));
    }
    for (size_t at = 0; at < bag->receipts.count; at++) {
        ORR_TRY(drop(txn, bag->receipts.items[at].entity));
    }
    return ORR_OK;
}

static orr_status take_answer(orr_mail *mail, orr_mail_mode mode)
{
    orr_mailbag *bag = &mail->bag;
    if (mode == ORR_MAIL_SEALED) {
        /* An earlier list is not the start of the sealed world's. */
        mail->has_settled_sealed = mail->listed_in == ORR_MAIL_SEALED;
        mail->kept += mail->has_settled_sealed ? bag->outgoing.count : 0;
    } else {
        ORR_TRY(orr_transact(mail->shared->db, &at_once, drop_settled, bag, NULL));
    }
    mail->is_unmarked = bag->has_all_outgoing && bag->outgoing.count == 0;
    bag->refusals.count = 0;
    for (size_t at = 0; mode == ORR_MAIL_BOTH_WAYS && at < bag->incoming.count; at++) {
        if (deliver(mail, &bag->incoming.items[at]) != ORR_OK) {
            refuse(mail, &bag->incoming.items[at]);
        }
    }
    bag->incoming.count = 0;
    ORR_VEC_RECYCLE(&mail->opened, ORR_BAG_BYTES);
    return ORR_OK;
}

static orr_status list_parcel(orr_mail *mail, orr_txn *txn, orr_entity entity)
{
    orr_mailbag *bag = &mail->bag;
    orr_outgoing parcel = {entity, .offset = bag->bytes.count};
    orr_encoder out = {mail->shared->heap, &bag->bytes, ORR_OK};
    orr_list contents;
    ORR_TRY(orr_get(txn, entity, mail->outgoing, &parcel.label, sizeof parcel.label));
    ORR_TRY(orr_get(txn, entity, mail->contents, &contents, sizeof contents));
    parcel.label.target.text[ORR_MAX_NAME] = '\0';
    parcel.size = contents.count;
    orr_put(&out, contents.items, contents.count);
    ORR_TRY(out.status);
    return ORR_VEC_APPEND(out.heap, &bag->outgoing, parcel);
}

static orr_status list_unsettled(void *context, orr_txn *txn)
{
    orr_mail *mail = context;
    orr_mailbag *bag = &mail->bag;
    orr_results *found = &mail->found;
    const orr_range addressed = ORR_INIT(orr_range, .flags = ORR_WITH_DISABLED | ORR_ABOVE_LOW,
                                         .low = "", .limit = mail->kept + ORR_BAG_PARCELS + 1);
    bag->outgoing.count = bag->receipts.count = 0;
    ORR_VEC_RECYCLE(&bag->bytes, (size_t)2 * ORR_BAG_BYTES);
    ORR_TRY(orr_find_range(txn, mail->outgoing, "target", &addressed, found));
    for (size_t at = mail->kept; at < found->count && bag->outgoing.count < ORR_BAG_PARCELS &&
                                 bag->bytes.count < ORR_BAG_BYTES;
         at++) {
        ORR_TRY(list_parcel(mail, txn, found->entities[at]));
    }
    bag->has_all_outgoing = bag->outgoing.count == found->count;

    ORR_TRY(orr_find_range(txn, mail->receipt, "number",
                           &ORR_INIT(orr_range, .flags = ORR_WITH_DISABLED), found));
    for (size_t at = 0; at < found->count; at++) {
        orr_kept_receipt kept = {.entity = found->entities[at]};
        ORR_TRY(orr_get(txn, kept.entity, mail->receipt, &kept.receipt, sizeof kept.receipt));
        ORR_TRY(ORR_VEC_APPEND(mail->shared->heap, &bag->receipts, kept));
    }
    return ORR_OK;
}

static void set_step(orr_zone_shared *shared, orr_mail_step step)
{
    orr_shared_lock(shared);
    shared->mail_step = step;
    orr_shared_tell_thread(shared);
}

orr_status orr_mail_exchange(orr_mail *mail, orr_mail_mode mode)
{
    orr_zone_shared *shared = mail->shared;
    orr_mailbag *bag = &mail->bag;
    orr_shared_lock(shared);
    const orr_mail_step step = shared->mail_step;
    const bool has_mail = shared->has_mail;
    orr_shared_unlock(shared);
    if (step == ORR_MAIL_SUBMITTED) {
        return ORR_OK;
    }
    if (step == ORR_MAIL_ANSWERED) {
        ORR_TRY(take_answer(mail, mode));
        set_step(shared, ORR_MAIL_IDLE);
    }
    ORR_TRY(orr_transact(shared->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY),
                         list_unsettled, mail, &bag->sequence));
    mail->listed_in = mode;
    const bool has_chores = bag->receipts.count + bag->refusals.count > 0;
    if (bag->outgoing.count > 0 || (has_chores && !mail->has_settled_sealed) ||
        (mode == ORR_MAIL_BOTH_WAYS && (has_mail || !mail->is_unmarked))) {
        set_step(shared, ORR_MAIL_SUBMITTED);
    }
    return ORR_OK;
}

void orr_mail_free(orr_mail *mail)
{
    orr_mailbag_free(&mail->bag);
    orr_results_free(&mail->found);
    orr_packer_free(&mail->packer);
    ORR_VEC_FREE(&mail->opened);
}
