/* The gate keeps iterations, which may last long, apart from what would disturb them.
 *
 * Requests are served in order of arrival, so nobody starves: a request waits for each earlier one
 * that it conflicts with. An exclusive request conflicts with all. A transaction's read waits only
 * for what is admitted. A thread that is inside an iteration never waits for another, since it
 * could be waiting for itself; it goes first or is refused. */
#ifndef ORR_TXN_STATE_GATE_H
#define ORR_TXN_STATE_GATE_H

#include "base/bitset.h"
#include "base/error.h"
#include "base/waits.h"

#include <pthread.h>

typedef struct orr_access {
    orr_bitset reads;
    orr_bitset writes;
    bool is_passing; /* It is no iteration's, and once admitted it waits for none. */
} orr_access;

static inline bool orr_access_conflicts(const orr_access *a, const orr_access *b)
{
    return orr_bitset_intersects(&a->writes, &b->reads) ||
           orr_bitset_intersects(&a->writes, &b->writes) ||
           orr_bitset_intersects(&a->reads, &b->writes);
}

static inline void orr_access_add(orr_access *access, const orr_access *other)
{
    orr_bitset_add_all(&access->reads, &other->reads);
    orr_bitset_add_all(&access->writes, &other->writes);
}

typedef struct orr_gate_request {
    const orr_access *access; /* NULL for an exclusive request. */
    struct orr_gate_request *next;
    bool admitted;
} orr_gate_request;

typedef struct orr_gate {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    orr_gate_request *first;
    orr_waits waits;
} orr_gate;

void orr_gate_init(orr_gate *gate);
void orr_gate_free(orr_gate *gate);

/* `request` and `access` must last until the request leaves. Statuses: ORR_ITERATING. */
orr_status orr_gate_enter(orr_gate *gate, orr_gate_request *request, const orr_access *access);

/* Makes an exclusive request that is admitted one for `access`. */
void orr_gate_narrow(orr_gate *gate, orr_gate_request *request, const orr_access *access);

void orr_gate_leave(orr_gate *gate, orr_gate_request *request);

/* Marks this thread as inside an iteration of `gate`: its own, or one that it works for. */
typedef struct orr_gate_scope {
    const orr_gate *gate;
    struct orr_gate_scope *next;
} orr_gate_scope;

void orr_gate_scope_begin(orr_gate_scope *scope, const orr_gate *gate);
bool orr_gate_scope_is_own(const orr_gate_scope *scope);

/* On the thread that began it. */
void orr_gate_scope_end(orr_gate_scope *scope);

bool orr_gate_is_iterating(const orr_gate *gate);

/* ORR_ITERATING, with its message, if this thread is inside an iteration. */
orr_status orr_gate_refuse_iterating(const orr_gate *gate);

#endif
