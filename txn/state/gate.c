#include "txn/state/gate.h"

#include "base/assert.h"
#include "base/callback.h"

static ORR_HOT_THREAD_LOCAL orr_gate_scope *scopes;

void orr_gate_init(orr_gate *gate)
{
    *gate = (orr_gate){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void orr_gate_free(orr_gate *gate)
{
    pthread_cond_destroy(&gate->changed);
    pthread_mutex_destroy(&gate->mutex);
}

void orr_gate_scope_begin(orr_gate_scope *scope, const orr_gate *gate)
{
    *scope = (orr_gate_scope){gate, scopes};
    scopes = scope;
    orr_enclosures++;
}

/* Where this thread's list points to `scope`, or its end. */
static orr_gate_scope **link_to(const orr_gate_scope *scope)
{
    orr_gate_scope **link = &scopes;
    while (*link != NULL && *link != scope) {
        link = &(*link)->next;
    }
    return link;
}

bool orr_gate_scope_is_own(const orr_gate_scope *scope)
{
    return *link_to(scope) != NULL;
}

void orr_gate_scope_end(orr_gate_scope *scope)
{
    *link_to(scope) = scope->next;
    orr_enclosures--;
}

bool orr_gate_is_iterating(const orr_gate *gate)
{
    const orr_gate_scope *scope = scopes;
    while (scope != NULL && scope->gate != gate) {
        scope = scope->next;
    }
    return scope != NULL;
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

static bool conflict(const orr_gate_request *a, const orr_gate_request *b)
{
    return a->access == NULL || b->access == NULL || orr_access_conflicts(a->access, b->access);
}

/* `*start` is 0 until the first wait. */
static void await_change(orr_gate *gate, double *start)
{
    *start = *start > 0 ? *start : orr_now();
    pthread_cond_wait(&gate->changed, &gate->mutex);
}

static orr_status go_first(orr_gate *gate, orr_gate_request *request, double *start)
{
    ORR_TRY(request->access == NULL ? orr_gate_refuse_iterating(gate) : ORR_OK);
    for (const orr_gate_request *other = gate->first; other != NULL;) {
        if (!other->admitted || !conflict(request, other)) {
            other = other->next;
        } else if (other->access != NULL && other->access->is_passing) {
            await_change(gate, start);
            other = gate->first;
        } else {
            return ORR_FAIL(ORR_ITERATING,
                            "an open iteration writes what this one touches, or touches what "
                            "it writes, and this thread is inside one and cannot wait; use "
                            "an ORR_BY_ID term or a command buffer");
        }
    }
    request->next = gate->first;
    gate->first = request;
    return ORR_OK;
}

/* The latch keeps a read apart from exclusive requests, so it waits only for the iterations that
 * are open. It is listed first, so that no more of those begin. */
static void go_next(orr_gate *gate, orr_gate_request *request, double *start)
{
    request->next = gate->first;
    gate->first = request;
    for (const orr_gate_request *other = request->next; other != NULL;) {
        if (other->admitted && other->access != NULL && conflict(request, other)) {
            await_change(gate, start);
            other = gate->first;
        } else {
            other = other->next;
        }
    }
}

static void queue(orr_gate *gate, orr_gate_request *request, double *start)
{
    orr_gate_request **last = &gate->first;
    while (*last != NULL) {
        last = &(*last)->next;
    }
    *last = request;
    for (const orr_gate_request *other = gate->first; other != request;) {
        if (conflict(request, other)) {
            await_change(gate, start);
            other = gate->first;
        } else {
            other = other->next;
        }
    }
}

orr_status orr_gate_enter(orr_gate *gate, orr_gate_request *request, const orr_access *access)
{
    orr_status status = ORR_OK;
    double start = 0;
    *request = (orr_gate_request){.access = access};
    pthread_mutex_lock(&gate->mutex);
    if (orr_gate_is_iterating(gate)) {
        status = go_first(gate, request, &start);
    } else if (access != NULL && access->is_passing) {
        go_next(gate, request, &start);
    } else {
        queue(gate, request, &start);
    }
    request->admitted = true;
    pthread_mutex_unlock(&gate->mutex);
    if (ORR_UNLIKELY(start > 0)) {
        orr_waits_add(&gate->waits, start);
    }
    return status;
}

void orr_gate_narrow(orr_gate *gate, orr_gate_request *request, const orr_access *access)
{
    pthread_mutex_lock(&gate->mutex);
    ORR_ASSERT(request->admitted && request->access == NULL);
    request->access = access;
    if (request->next != NULL) {
        pthread_cond_broadcast(&gate->changed);
    }
    pthread_mutex_unlock(&gate->mutex);
}

void orr_gate_leave(orr_gate *gate, orr_gate_request *request)
{
    pthread_mutex_lock(&gate->mutex);
    orr_gate_request **link = &gate->first;
    while (*link != request) {
        link = &(*link)->next;
    }
    ORR_ASSERT(request->admitted);
    *link = request->next;
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->mutex);
}
