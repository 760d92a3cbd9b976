#include "tests/support/parcel_trial.h"

#include "base/error.h"
#include "tests/support/records.h"
#include "tests/support/town_schema.h"
#include "txn/copy/parcel.h"

#include <string.h>

enum { SIGN = 4 };

typedef struct Sign {
    float box[4];
    bool is_lit;
    char text[7];
} Sign;

orr_db *parcel_open(uint32_t revision)
{
    const orr_field_desc sign[] = {ORR_FIELD(Sign, box, ORR_AABB2F, .spatial = ORR_SPATIAL_DYNAMIC),
                                   ORR_FIELD(Sign, is_lit, ORR_BOOL),
                                   ORR_FIELD(Sign, text, ORR_STRING, .index = ORR_INDEX_ORDERED)};
    orr_db *db = NULL;
    if (orr_open(NULL, &ORR_INIT(orr_options, .workers = 1), &db) != ORR_OK ||
        town_register(db, revision) != ORR_OK ||
        orr_register(db, SCHEMA(RECORDS(ORR_COMPONENT(Sign, sign)))) != ORR_OK) {
        orr_close(db);
        return NULL;
    }
    return db;
}

static orr_status pack_sample(void *parcel, orr_txn *txn)
{
    orr_entity ids[4];
    ORR_TRY(orr_spawn(txn, HERO, &ids[0]));
    ORR_TRY(orr_spawn_many(txn, FOLK, 3, NULL, 0, &ids[1]));
    ORR_TRY(orr_reparent(txn, ids[1], ids[0], 0));
    ORR_TRY(orr_reparent(txn, ids[2], ids[1], 0));
    const Link links[] = {{ids[2], 1, 2}, {ids[3], 3, 4}, {ids[0], 5, 6}};
    ORR_TRY(orr_list_append(txn, ids[0], BAG, links, sizeof links));
    ORR_TRY(orr_add(txn, ids[0], CHAT, &ORR_LIST("h\xc3\xa9", 3), sizeof(orr_list)));
    ORR_TRY(orr_add(txn, ids[0], ORR_LOCAL_TRANSFORM, NULL, 0));
    ORR_TRY(orr_add(txn, ids[1], SIGN, &(Sign){{0, 0, 1, 1}, true, "inn"}, sizeof(Sign)));
    ORR_TRY(orr_add(txn, ids[1], SEAT, &links[0], sizeof(Link)));
    ORR_TRY(orr_add(txn, ids[2], OWNED, &links[2], sizeof(Link)));
    ORR_TRY(orr_add(txn, ids[2], NOISE, NULL, 0));
    ORR_TRY(orr_add(txn, ids[2], BADGE, NULL, 0));
    ORR_TRY(orr_disable(txn, ids[1]));
    return orr_pack(txn, ids[0], parcel);
}

bool parcel_pack_sample(orr_parcel *parcel)
{
    orr_db *db = parcel_open(1);
    const bool is_packed =
        db != NULL && orr_transact(db, NULL, pack_sample, parcel, NULL) == ORR_OK;
    return orr_close(db) == ORR_OK && is_packed;
}

void parcel_seal(uint8_t *bytes, size_t size)
{
    if (size >= sizeof(orr_parcel_head)) {
        orr_parcel_head head;
        memcpy(&head, bytes, sizeof head);
        head.size = size;
        head.checksum = orr_parcel_checksum(bytes, size);
        memcpy(bytes, &head, sizeof head);
    }
}

static orr_status repack_and_destroy(void *root, orr_txn *txn)
{
    orr_parcel parcel = ORR_INIT(orr_parcel);
    orr_entity again;
    orr_status status = orr_pack(txn, *(orr_entity *)root, &parcel);
    status = status == ORR_OK ? orr_unpack(txn, parcel.bytes, parcel.size, NULL, &again) : status;
    orr_parcel_free(&parcel);
    ORR_TRY(status);
    ORR_TRY(orr_destroy(txn, again, 0));
    return orr_destroy(txn, *(orr_entity *)root, 0);
}

static const char *use_subtree(orr_db *db, orr_entity root)
{
    if (orr_fence(db, NULL) != ORR_OK || orr_check(db, NULL, NULL) != ORR_OK) {
        return "what is unpacked is sound";
    }
    return orr_transact(db, NULL, repack_and_destroy, &root, NULL) != ORR_OK
               ? "what is unpacked refers only to itself, and packs again"
               : NULL;
}

const char *parcel_try(orr_db *db, const uint8_t *bytes, size_t size, orr_status *status)
{
    const orr_copy_options options =
        ORR_INIT(orr_copy_options, .flags = ORR_COPY_ALLOW_LOSS, .outside = ORR_OUTSIDE_CLEAR,
                 .migrations = town_migrations(2));
    orr_stats stats = ORR_INIT(orr_stats);
    orr_entity root;
    orr_txn *txn;
    if ((*status = orr_txn_begin(db, NULL, &txn)) != ORR_OK) {
        return "a transaction begins";
    }
    *status = orr_unpack(txn, bytes, size, &options, &root);
    const bool is_explained = *status == ORR_OK || orr_error_message()[0] != '\0';
    const orr_status committed = orr_txn_commit(txn, NULL);
    if (!is_explained ||
        !(committed == ORR_OK || (*status == ORR_OK && committed == ORR_DUPLICATE))) {
        return "a refusal has a message, and the transaction goes on";
    }
    const char *broken = *status == ORR_OK && committed == ORR_OK ? use_subtree(db, root) : NULL;
    if (broken == NULL && (orr_get_stats(db, &stats) != ORR_OK || stats.entities != 0)) {
        return "nothing is staged but the root's subtree";
    }
    return broken;
}
