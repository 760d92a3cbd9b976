#include "storage/disk/tip.h"

#include "storage/disk/checksum.h"

/* A read that races a write can see parts of both. */
enum { READ_ATTEMPTS = 8 };

typedef struct stored_tip {
    uint64_t record;
    uint64_t check;
} stored_tip;

static stored_tip make_tip(const orr_position *position, uint64_t record)
{
    return (stored_tip){record,
                        orr_checksum(position->timeline, sizeof position->timeline, record)};
}

orr_status orr_tip_publish(const orr_file *tip, const orr_position *durable)
{
    const stored_tip stored = make_tip(durable, durable->record);
    return orr_file_write(tip, &stored, sizeof stored, 0);
}

bool orr_tip_read(const orr_file *tip, const orr_position *position, uint64_t *record)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS && orr_file_is_open(tip); attempt++) {
        stored_tip stored;
        if (orr_file_read(tip, &stored, sizeof stored, 0) == ORR_OK &&
            stored.check == make_tip(position, stored.record).check) {
            *record = stored.record;
            return true;
        }
    }
    *record = 0;
    return false;
}
