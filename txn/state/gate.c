#include "txn/state/gate.h"

static ORR_HOT_THREAD_LOCAL orr_presence *presences;

void orr_gate_init(orr_gate *gate)
{
    *gate = (orr_gate){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void orr_gate_free(orr_gate *gate)
{
    pthread_cond_destroy(&gate->changed);
    pthread_mutex_destroy(&gate->mutex);
}

void orr_presence_begin(orr_presence *presence, const orr_gate *gate)
{
    *presence = (orr_presence){gate, presences};
    presences = presence;
}

/* Where this thread's list points to `presence`, or its end. */
static orr_presence **link_to(const orr_presence *presence)
{
    orr_presence **link = &presences;
    while (*link != NULL && *link != presence) {
        link = &(*link)->next;
    }
    return link;
}

bool orr_presence_is_own(const orr_presence *presence)
{
    return *link_to(presence) != NULL;
}

void orr_presence_end(orr_presence *presence)
{
    *link_to(presence) = presence->next;
}

bool orr_gate_is_iterating(const orr_gate *gate)
{
    const orr_presence *presence = presences;
    while (presence != NULL && presence->gate != gate) {
        presence = presence->next;
    }
    return presence != NULL;
}

orr_status orr_gate_refuse_iterating(const orr_gate *gate)
{
    if (orr_gate_is_iterating(gate)) {
        return ORR_FAIL(ORR_ITERATING,
                        "this call waits for iterations to close, and this thread is inside one; "
                        "record the change in a command buffer, or close the batch first");
    }
    return ORR_OK;
}

static bool conflict(const orr_turn *a, const orr_turn *b)
{
    return a->access == NULL || b->access == NULL || orr_access_conflicts(a->access, b->access);
}

static orr_status go_first(orr_gate *gate, orr_turn *turn)
{
    for (const orr_turn *other = gate->first; other != NULL; other = other->next) {
        if (other->admitted && conflict(turn, other)) {
            ORR_TRY(turn->access == NULL ? orr_gate_refuse_iterating(gate) : ORR_OK);
            return ORR_FAIL(ORR_ITERATING,
                            "an open iteration writes what this one touches, or touches what "
                            "it writes, and this thread is inside one and cannot wait; use "
                            "an ORR_BY_ID term or a command buffer");
        }
    }
    turn->next = gate->first;
    gate->first = turn;
    return ORR_OK;
}

static void queue(orr_gate *gate, orr_turn *turn)
{
    orr_turn **last = &gate->first;
    while (*last != NULL) {
        last = &(*last)->next;
    }
    *last = turn;
    for (const orr_turn *other = gate->first; other != turn;) {
        if (conflict(turn, other)) {
            pthread_cond_wait(&gate->changed, &gate->mutex);
            other = gate->first;
        } else {
            other = other->next;
        }
    }
}

orr_status orr_gate_enter(orr_gate *gate, orr_turn *turn, const orr_access *access)
{
    orr_status status = ORR_OK;
    *turn = (orr_turn){.access = access};
    pthread_mutex_lock(&gate->mutex);
    if (orr_gate_is_iterating(gate)) {
        status = go_first(gate, turn);
    } else {
        queue(gate, turn);
    }
    turn->admitted = true;
    pthread_mutex_unlock(&gate->mutex);
    return status;
}

bool orr_gate_try(orr_gate *gate, orr_turn *turn)
{
    *turn = (orr_turn){0};
    pthread_mutex_lock(&gate->mutex);
    const orr_turn *iteration = gate->first;
    while (iteration != NULL && (iteration->access == NULL || iteration->access->is_one_call)) {
        iteration = iteration->next;
    }
    if (iteration == NULL) {
        queue(gate, turn);
        turn->admitted = true;
    }
    pthread_mutex_unlock(&gate->mutex);
    return iteration == NULL;
}

void orr_gate_leave(orr_gate *gate, orr_turn *turn)
{
    pthread_mutex_lock(&gate->mutex);
    orr_turn **place = &gate->first;
    while (*place != turn) {
        place = &(*place)->next;
    }
    *place = turn->next;
    if (turn->next != NULL) {
        pthread_cond_broadcast(&gate->changed);
    }
    pthread_mutex_unlock(&gate->mutex);
}
