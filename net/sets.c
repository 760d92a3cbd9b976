#include "net/sets.h"

#include "base/cpu.h"
#include "net/parts.h"
#include "net/rounding.h"

#include <orrery/pool.h>

enum { FEWEST_SETS_PER_TASK = 256, MOST_SETS_PER_TASK = 2048, SLOTS_PER_TASK = 16384 };

/* Sets are taken a batch at a time, in several short loops, since one long one would mostly wait
 * for its own results. What the next batch needs is fetched meanwhile. */
enum { BATCH = 32 };

/* Records */

static bool is_seen(const orr_news *news, size_t slot)
{
    return ORR_PEEK(news->seen.items[slot]);
}

static orr_need news_of_round(const orr_mirror *mirror)
{
    return (orr_need){mirror->round - 1, .is_near = true};
}

/* It has room for more than any record, so what overflows it is dropped as too long. */
typedef struct part_buffer {
    uint8_t bytes[ORR_MOST_NEWS_BITS / 8 + ORR_BITS_SLACK];
} part_buffer;

static orr_bit_writer write_into(part_buffer *buffer)
{
    *buffer = (part_buffer){{0}};
    return orr_bits_into(buffer->bytes, sizeof buffer->bytes - ORR_BITS_SLACK);
}

static void share_row(const orr_mirror *mirror, size_t slot)
{
    part_buffer buffer;
    orr_bit_writer out = write_into(&buffer);
    orr_put_parts(&out, mirror, &mirror->rows.items[slot], news_of_round(mirror));
    orr_news_replace(&mirror->news, slot, buffer.bytes, orr_bits_written(&out));
}

static void share_some_rows(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const orr_mirror *mirror = context;
    const uint8_t *marks = mirror->news.marks.items;
    const uint8_t *mark = marks + task * SLOTS_PER_TASK;
    const uint8_t *end = marks + ORR_MIN((task + 1) * SLOTS_PER_TASK, mirror->rows.count);
    while (mark != NULL) {
        uint32_t slots[ORR_FETCHED_ROWS] = {0};
        size_t count = 0;
        for (; count < ORR_FETCHED_ROWS &&
               (mark = memchr(mark, (uint8_t)mirror->round, (size_t)(end - mark))) != NULL;
             mark++) {
            slots[count] = (uint32_t)(mark - marks);
            count += is_seen(&mirror->news, slots[count]);
        }
        orr_mirror_fetch(mirror, slots, count);
        for (size_t at = 0; at < count; at++) {
            share_row(mirror, slots[at]);
        }
    }
}

orr_status orr_share_changed_rows(const orr_mirror *mirror, orr_db *db)
{
    return orr_run_tasks(db, (mirror->rows.count + SLOTS_PER_TASK - 1) / SLOTS_PER_TASK,
                         share_some_rows, (void *)mirror);
}

/* Any component */

ORR_INLINE void add_travel(const orr_mirror *mirror, orr_field_age *age, uint32_t moved)
{
    if (age->changed < mirror->span_start) {
        age->earlier_travel = age->changed + mirror->span >= mirror->span_start ? age->travel : 0;
        age->travel = 0;
    }
    age->travel = ORR_MIN(age->travel + moved, (uint32_t)ORR_FAR);
    age->changed = mirror->round;
}

/* Stamps a slot for a field that last changed `age` rounds ago. */
static void stamp_field(const orr_mirror *mirror, size_t slot, uint64_t age, bool shares)
{
    const orr_news *news = &mirror->news;
    orr_news_stamp(news, slot, mirror->round);
    if (shares && is_seen(news, slot) && orr_news_is_open(news, slot)) {
        news->tallies.items[slot] = orr_news_count(news->tallies.items[slot], age);
    } else {
        orr_news_drop(news, slot);
    }
}

/* Once the fields of a set are stamped. */
static void share_patch(const orr_mirror *mirror, size_t slot, uint32_t index,
                        const orr_field_age *ages)
{
    if (orr_news_is_open(&mirror->news, slot)) {
        part_buffer buffer;
        orr_bit_writer out = write_into(&buffer);
        orr_put_patch(&out, mirror, index, ages, news_of_round(mirror));
        const size_t bits = orr_bits_written(&out);
        if (bits <= 64) {
            uint64_t word;
            memcpy(&word, buffer.bytes, sizeof word);
            orr_news_add_word(&mirror->news, slot, mirror->news.words[0].items[slot], word,
                              (uint32_t)bits);
        } else {
            orr_news_add(&mirror->news, slot, buffer.bytes, bits);
        }
    } else if (is_seen(&mirror->news, slot)) {
        share_row(mirror, slot);
    }
}

static ORR_NOINLINE void set_any(const orr_mirror *mirror, size_t slot, uint32_t index,
                                 const void *value, bool shares)
{
    const orr_sent_component *component = orr_sent_at(mirror, index);
    const orr_mirror_column *column = &mirror->columns[index];
    orr_field_age *ages = orr_body_at(column, *orr_body_number(column, slot));
    bool tells_all = false;
    for (size_t at = 0; at < component->fields.count; at++) {
        const orr_sent_field *field = &component->fields.items[at];
        const uint32_t moved = orr_copy_field(field, orr_body_value(column, ages), value);
        if (moved > 0 && !field->is_private) {
            tells_all = true;
            stamp_field(mirror, slot, mirror->round - ages[at].changed, shares);
        }
        if (moved > 0) {
            add_travel(mirror, &ages[at], moved);
        }
    }
    if (tells_all && shares) {
        share_patch(mirror, slot, index, ages);
    }
}

void orr_set_unshared(const orr_mirror *mirror, size_t slot, uint32_t index, const void *value)
{
    set_any(mirror, slot, index, value, false);
}

/* A component that sends one field of few floats to all, as positions and rotations mostly do */

/* The sets of a batch that are news. */
typedef struct few_batch {
    size_t count;
    uint32_t slots[BATCH];
    uint64_t ages[BATCH]; /* In rounds, of the change before. */
    uint32_t travels[BATCH];
    int32_t steps[4][BATCH];
    uint32_t widths[BATCH]; /* Of each one's patch, */
    uint64_t words[BATCH];  /* and that patch, if it fits. */
} few_batch;

typedef struct set_job {
    const orr_mirror *mirror;
    orr_set_run run;
    size_t per_task;
} set_job;

/* A batch of events, and the bodies of those and of the next. */
typedef struct event_batch {
    const orr_change_event *events;
    size_t count;
    orr_field_age *const *bodies;
    orr_field_age *const *next_bodies;
    bool has_later; /* Four more batches follow in the run. */
} event_batch;

ORR_INLINE void round_batch(const set_job *job, uint32_t count, event_batch batch, few_batch *out)
{
    /* Copies, which no store can be taken to change. */
    const orr_mirror mirror = *job->mirror;
    const orr_sent_field field = orr_sent_at(&mirror, job->run.index)->fields.items[0];
    size_t kept = 0;
    for (size_t at = 0; at < batch.count; at++) {
        const orr_change_event *event = &batch.events[at];
        const uint32_t slot = ORR_SLOT_OF(event->entity);
        orr_field_age *age = batch.bodies[at];
        orr_int4 whole;
        uint32_t moved;
        ORR_PREFETCH_WRITE(batch.next_bodies[at]);
        ORR_PREFETCH_WRITE(&mirror.news.words[0].items[slot]);
        if (ORR_LIKELY(batch.has_later)) {
            ORR_PREFETCH(event[BATCH].after);
            ORR_PREFETCH(&event[(size_t)4 * BATCH]);
        }
        if (!orr_round_few(&field.few, count, (uint8_t *)(age + 1) + field.offset,
                           (const uint8_t *)event->after + field.offset, &whole, &moved)) {
            set_any(job->mirror, slot, job->run.index, event->after, !mirror.owes_records);
        } else if (ORR_LIKELY(moved > 0)) {
            out->slots[kept] = slot;
            out->ages[kept] = mirror.round - age->changed;
            add_travel(&mirror, age, moved);
            out->travels[kept] = age->travel + age->earlier_travel;
#pragma GCC unroll 4
            for (uint32_t axis = 0; axis < count; axis++) {
                out->steps[axis][kept] = whole[axis];
            }
            kept++;
        }
    }
    out->count = kept;
}

/* As orr_bit_length(), below 2^23, in a way that vectors have too. */
ORR_INLINE uint32_t short_bit_length(uint32_t value)
{
    const float number = (float)(int32_t)value + 0.5f;
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return (bits >> 23) - 126;
}

/* Writes the same as orr_put_patch(). The compiler makes vector code of this loop. */
ORR_INLINE void encode_batch(const set_job *job, uint32_t count, few_batch *batch)
{
    const orr_word head = orr_part_head(job->mirror->layout, job->run.index, ORR_PATCH);
    const size_t end = ORR_ROUND_UP(batch->count, 8);
    for (size_t at = 0; at < end; at++) {
        uint32_t folded = 0;
        uint64_t numbers = 0;
#pragma GCC unroll 4
        for (uint32_t axis = 0; axis < count; axis++) {
            folded |= orr_fold_sign(batch->steps[axis][at]);
        }
        /* Past 2^22 a travel is no shorter than any such number, and then has no say. */
        const uint32_t travel = ORR_MIN(batch->travels[at], 1u << 22);
        const uint32_t choice = orr_choose_width(short_bit_length(folded >> 1) + (folded != 0),
                                                 short_bit_length(travel) + 1);
        const uint32_t width = choice >> 1;
#pragma GCC unroll 4
        for (uint32_t axis = count; axis-- > 0;) {
            const uint32_t number = (uint32_t)batch->steps[axis][at];
            numbers = numbers << (uint64_t)width | (number - (number >> width << width));
        }
        batch->words[at] = head.bits | ((numbers << ORR_WIDTH_BITS | choice) << 1 | 1)
                                           << head.width;
        batch->widths[at] = head.width + 1 + ORR_WIDTH_BITS + count * width;
    }
}

/* For a patch that is longer than a word, or has no open record to go to. */
static ORR_NOINLINE void share_other(const set_job *job, size_t slot, uint64_t age)
{
    const orr_mirror *mirror = job->mirror;
    const orr_mirror_column *column = &mirror->columns[job->run.index];
    stamp_field(mirror, slot, age, !mirror->owes_records);
    if (!mirror->owes_records) {
        share_patch(mirror, slot, job->run.index,
                    orr_body_at(column, *orr_body_number(column, slot)));
    }
}

ORR_INLINE void share_batch(const set_job *job, const few_batch *batch)
{
    const orr_news news = job->mirror->news;
    const uint64_t round = job->mirror->round;
    const uint32_t most_width = job->mirror->owes_records ? 0 : 64;
    for (size_t at = 0, count = batch->count; at < count; at++) {
        const uint32_t slot = batch->slots[at];
        if (ORR_UNLIKELY(batch->widths[at] > most_width ||
                         !orr_news_add_field(&news, slot, round, batch->ages[at], batch->words[at],
                                             batch->widths[at]))) {
            share_other(job, slot, batch->ages[at]);
        }
    }
}

/* Runs */

/* Of the batch from `first` on. Past `end` they are that of the last event. */
ORR_INLINE void find_bodies(const set_job *job, size_t first, size_t end, orr_field_age **bodies)
{
    const orr_mirror_column column = job->mirror->columns[job->run.index];
    const orr_news_tally *tallies = job->mirror->news.tallies.items;
    for (size_t at = 0; at < BATCH; at++) {
        const orr_change_event *event = &job->run.events[ORR_MIN(first + at, end - 1)];
        ORR_ASSERT(orr_mirror_cell(job->mirror, event->entity, job->run.index)->is_present);
        bodies[at] = orr_body_at(&column, *orr_body_number(&column, ORR_SLOT_OF(event->entity)));
        const orr_change_event *later = &job->run.events[ORR_MIN(first + at + BATCH, end - 1)];
        ORR_PREFETCH(orr_body_number(&column, ORR_SLOT_OF(later->entity)));
        ORR_PREFETCH_WRITE(&tallies[ORR_SLOT_OF(event->entity)]);
    }
}

ORR_INLINE void set_few(const set_job *job, uint32_t count, event_batch batch, few_batch *news)
{
    round_batch(job, count, batch, news);
    encode_batch(job, count, news);
    share_batch(job, news);
}

static void set_others(const set_job *job, event_batch batch)
{
    const orr_mirror *mirror = job->mirror;
    for (size_t at = 0; at < batch.count; at++) {
        const size_t slot = ORR_SLOT_OF(batch.events[at].entity);
        ORR_PREFETCH_WRITE(batch.next_bodies[at]);
        ORR_PREFETCH(batch.events[at].after);
        ORR_PREFETCH(&mirror->news.seen.items[slot]);
        ORR_PREFETCH_WRITE(&mirror->news.marks.items[slot]);
        ORR_PREFETCH_WRITE(&mirror->news.words[0].items[slot]);
        ORR_PREFETCH_WRITE(&mirror->news.words[1].items[slot]);
    }
    for (size_t at = 0; at < batch.count; at++) {
        set_any(mirror, ORR_SLOT_OF(batch.events[at].entity), job->run.index,
                batch.events[at].after, !mirror->owes_records);
    }
}

ORR_INLINE void set_task(const set_job *job, size_t task)
{
    const orr_sent_component *component = orr_sent_at(job->mirror, job->run.index);
    const orr_sent_field *field = component->fields.items;
    const bool is_few = component->fields.count == 1 && orr_is_few(field) && !field->is_private;
    const size_t end = ORR_MIN((task + 1) * job->per_task, job->run.count);
    orr_field_age *bodies[2][BATCH];
    few_batch news = {0};
    find_bodies(job, task * job->per_task, end, bodies[0]);
    for (size_t at = 0; at < BATCH; at++) {
        ORR_PREFETCH_WRITE(bodies[0][at]);
    }
    for (size_t first = task * job->per_task, turn = 0; first < end; first += BATCH, turn ^= 1) {
        const event_batch batch = {job->run.events + first, ORR_MIN(end - first, (size_t)BATCH),
                                   bodies[turn], bodies[turn ^ 1],
                                   first + (size_t)5 * BATCH <= job->run.count};
        find_bodies(job, first + BATCH, end, bodies[turn ^ 1]);
        switch (is_few ? field->scalar_count : 0) {
        case 2:
            set_few(job, 2, batch, &news);
            break;
        case 3:
            set_few(job, 3, batch, &news);
            break;
        case 4:
            set_few(job, 4, batch, &news);
            break;
        default:
            set_others(job, batch);
        }
    }
}

static void set_some(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    set_task(context, task);
}

ORR_TARGET_BMI static void set_some_fast(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    set_task(context, task);
}

orr_status orr_apply_sets(const orr_mirror *mirror, orr_db *db, uint32_t vector_path,
                          orr_set_run run)
{
    set_job job = {mirror, run,
                   ORR_MIN(FEWEST_SETS_PER_TASK + run.count / 16, (size_t)MOST_SETS_PER_TASK)};
    return orr_run_tasks(db, (run.count + job.per_task - 1) / job.per_task,
                         vector_path != ORR_VECTOR_PORTABLE ? set_some_fast : set_some, &job);
}
