#include "engine/log/replica.h"

#include "engine/log/moment.h"

enum { RECORDS_AHEAD = 16 };

static orr_status take_checkpoint(void *context, const orr_head *head, orr_block_source *blocks)
{
    orr_replica *replica = context;
    orr_image_head image;
    orr_state_destroy(replica->state);
    replica->foreseen = 0;
    ORR_TRY(orr_state_load(&replica->config, blocks, replica->known, &image, &replica->state));
    replica->summary = (orr_log_summary){image.time, image.closed != 0, .date = head->date};
    return ORR_OK;
}

/* A small commit's time is that of its cache misses, unless they overlap with those before it. */
static void look_ahead(orr_replica *replica, uint64_t current)
{
    if (replica->foreseen < current) {
        replica->ahead = replica->reader->cursor.frame;
        replica->foreseen = current - 1;
    }
    for (orr_stored_record record;
         replica->foreseen < current + RECORDS_AHEAD && orr_record_take(&replica->ahead, &record);
         replica->foreseen++) {
        if (record.kind == ORR_RECORD_COMMIT) {
            orr_commit_foresee(&replica->foresight, &replica->state->world,
                               (orr_byte_reader){record.body, record.body_size, false});
        }
    }
}

static orr_status take_record(void *context, const orr_stored_record *record)
{
    orr_replica *replica = context;
    const orr_reader *reader = replica->reader;
    orr_state *state = replica->state;
    look_ahead(replica, record->position.record);
    ORR_TRY(
        orr_teller_prepare(state->world.heap, &replica->teller, orr_world_schema(&state->world)));
    const orr_status status = orr_replay_prepare(&replica->replay, state, record);
    if (status == ORR_CORRUPT) {
        const orr_file *file =
            reader->data.head.version > 1 ? &reader->cursor.file : &reader->data.file;
        return ORR_DAMAGED(file, "%s", orr_error_message());
    }
    ORR_TRY(status);
    orr_tell_changes(&replica->teller, &replica->replay, &state->world);
    orr_state *next = orr_replay_publish(&replica->replay, state);
    if (next != NULL) {
        orr_state_destroy(state);
        replica->state = next;
    }
    orr_summary_add(&replica->summary, record, replica->replay.run_bytes);
    return ORR_OK;
}

/* A reader must not move, and the handle that opens a folder keeps it. */
static orr_status place_reader(orr_replica *replica, const orr_reader *reader)
{
    replica->reader = ORR_NEW(replica->config.heap, orr_reader);
    if (replica->reader == NULL) {
        return ORR_NO_MEMORY;
    }
    *replica->reader = *reader;
    return ORR_OK;
}

orr_status orr_replica_load(orr_replica *replica, orr_reader reader)
{
    ORR_TRY(place_reader(replica, &reader));
    return orr_reader_load(replica->reader,
                           &(orr_log_visitor){take_checkpoint, take_record, replica});
}

static orr_status load_up_to(orr_replica *replica, const orr_reader *reader,
                             const orr_moment *moment, bool *has_more)
{
    const orr_log_visitor visitor = {take_checkpoint, take_record, replica};
    ORR_TRY(place_reader(replica, reader));
    ORR_TRY(orr_reader_load_base(replica->reader, moment, &visitor));
    *has_more = true;
    return moment != NULL ? orr_reader_run(replica->reader, moment, &visitor, has_more) : ORR_OK;
}

orr_status orr_replica_load_moment(orr_replica *replica, orr_reader reader,
                                   const orr_moment *moment)
{
    bool has_more;
    ORR_TRY(load_up_to(replica, &reader, moment, &has_more));
    return has_more ? ORR_OK
                    : orr_moment_check_has_come(moment, orr_replica_position(replica)->sequence,
                                                &replica->summary);
}

static orr_status tell_record(void *context, const orr_stored_record *record)
{
    const orr_replica *replica = context;
    return replica->teller.callback != NULL ? take_record(context, record) : ORR_CANCELLED;
}

orr_status orr_replica_tell_history(orr_replica *replica, orr_reader reader,
                                    const orr_history_desc *desc)
{
    bool has_more;
    ORR_TRY(load_up_to(replica, &reader, desc->after, &has_more));
    if (!has_more) {
        return ORR_OK;
    }
    replica->teller = (orr_change_teller){desc->change, desc->context, .entity = desc->entity,
                                          .record_callback = desc->record};
    const orr_status status =
        orr_reader_run(replica->reader, NULL, &(orr_log_visitor){NULL, tell_record, replica}, NULL);
    return replica->teller.callback != NULL ? status : ORR_OK;
}

void orr_reader_destroy(orr_reader *reader)
{
    if (reader != NULL) {
        orr_reader_close(reader);
        orr_free(reader);
    }
}

void orr_replica_free(orr_replica *replica)
{
    orr_reader_destroy(replica->reader);
    orr_teller_free(&replica->teller);
    orr_replay_free(&replica->replay);
    orr_state_destroy(replica->state);
}
