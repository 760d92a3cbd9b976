#include "spatial/past/search.h"

#include "storage/rows/component.h"

/* A leaf seldom has more than a few tracks in a search's way. They wait until they are so many, so
 * that their cache misses overlap. */
enum { BATCH = 12, MOST_WAITING = BATCH - 1 + ORR_NODE_LANES };

typedef struct asking {
    orr_search *search;
    const orr_past *past;
    const orr_past_question *question;
    const orr_past_frame *frame;
    const orr_past_frame *next_frame; /* NULL at a whole tick. */
    size_t waiting_count;
    const orr_track *waiting[MOST_WAITING];
} asking;

/* A track of the tick, with its shape then and the one that it is on its way to. */
typedef struct candidate {
    const orr_track *track;
    const uint8_t *from;
    const uint8_t *to;
} candidate;

/* Gives how many of the waiting tracks may be hits. Their shapes are far apart, so it starts to
 * load all.
 */
static size_t gather(const asking *self, candidate *found)
{
    const orr_past *past = self->past;
    const uint64_t tick = self->question->tick;
    size_t kept = 0;
    for (size_t at = 0; at < self->waiting_count; at++) {
        const orr_track *track = self->waiting[at];
        if (tick < track->first || tick > track->last) {
            continue;
        }
        const uint8_t *from = orr_past_row(past, self->frame, track->location);
        const uint8_t *to = from;
        if (self->next_frame != NULL) {
            const uint32_t next = tick < track->last ? track->location : track->next;
            if (next == ORR_LEAPS || !orr_table_is_among(track->table, self->question->rows)) {
                continue;
            }
            to = next != ORR_STAYS_PUT ? orr_past_row(past, self->next_frame, next) : from;
            ORR_PREFETCH(to);
        }
        ORR_PREFETCH(from);
        found[kept++] = (candidate){track, from, to};
    }
    return kept;
}

static void take(const asking *self, const orr_track *track, double distance,
                 const orr_contact *contact)
{
    const orr_past_question *question = self->question;
    orr_search *search = self->search;
    orr_verdict verdict = ORR_KEEP;
    if (question->admit != NULL) {
        search->offered_distance = distance;
        search->offered_contact = contact;
        verdict = question->admit(question->context, track->entity, track->table);
    }
    orr_search_settle(search, verdict, track->entity, distance, contact);
}

static void test_candidate(const asking *self, const candidate *one)
{
    const orr_past *past = self->past;
    const orr_shape_format format = past->config.format;
    const orr_probe *probe = self->search->probe;
    const orr_shape_step step = orr_past_step(past, one->from, one->to);
    const bool moves = one->from != one->to && memcmp(one->from, one->to, past->row_size) != 0;
    orr_body body;
    double distance;
    orr_contact contact;
    if (moves) {
        orr_step_body(format, &step, self->question->fraction, &body);
    } else {
        ORR_WITH_FIXED_FORMAT(format, orr_body_of(fixed, one->from, step.obbs[0], &body))
    }
    if (orr_body_meets(&body, probe, &distance, &contact) &&
        orr_search_wants(self->search, distance) && !(moves && orr_past_teleports(past, &step))) {
        take(self, one->track, distance, probe->kind == ORR_PROBE_SWEEP ? &contact : NULL);
    }
}

static void test_waiting(asking *self)
{
    candidate found[MOST_WAITING];
    const size_t count = gather(self, found);
    for (size_t at = 0; at < count && !self->search->stopped; at++) {
        test_candidate(self, &found[at]);
    }
    self->waiting_count = 0;
}

static void add_tracks(void *context, const uint32_t *numbers, size_t count)
{
    asking *self = context;
    for (size_t at = 0; at < count; at++) {
        const orr_track *track = &self->past->tracks.items[numbers[at]];
        ORR_PREFETCH(track);
        ORR_PREFETCH(&track->next);
        self->waiting[self->waiting_count++] = track;
    }
    if (self->waiting_count >= BATCH) {
        test_waiting(self);
    }
}

void orr_search_past(orr_search *search, const orr_past *past, const orr_past_question *question)
{
    const bool is_between = question->fraction > 0;
    ORR_ASSERT(question->tick >= orr_past_oldest(past) &&
               question->tick + is_between <= past->newest);
    asking self = {search, past, question, orr_past_frame_of(past, question->tick),
                   .next_frame = is_between ? orr_past_frame_of(past, question->tick + 1) : NULL};
    const bool asks[ORR_PAST_TREES] = {[ORR_PAST_ENABLED] = question->rows & ORR_ENABLED_ROWS,
                                       [ORR_PAST_DISABLED] = question->rows & ORR_DISABLED_ROWS,
                                       [ORR_PAST_LEAPS] = is_between};
    for (size_t tree = 0; tree < ORR_PAST_TREES && !search->stopped; tree++) {
        if (asks[tree]) {
            orr_box_tree_search(search, past->trees[tree], add_tracks, &self);
        }
    }
    if (!search->stopped) {
        test_waiting(&self);
    }
}
