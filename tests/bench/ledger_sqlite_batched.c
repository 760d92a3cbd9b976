#include "ledger.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_WAITING = 64 };

typedef struct ledger {
    sqlite_wallets wallets;
    sqlite3_stmt *begin;
    sqlite3_stmt *commit;
    bool has_committer;
    pthread_t committer;
    pthread_mutex_t mutex;
    pthread_cond_t arrived;
    pthread_cond_t committed;
    transfer waiting[MOST_WAITING];
    size_t waiting_count;
    uint64_t taken; /* Batches. */
    uint64_t done;
    bool is_closing;
} ledger;

/* Called with the mutex, which it lets go of meanwhile. */
static void commit_waiting(ledger *book)
{
    transfer batch[MOST_WAITING];
    const size_t count = book->waiting_count;
    for (size_t i = 0; i < count; i++) {
        batch[i] = book->waiting[i];
    }
    book->waiting_count = 0;
    book->taken++;
    pthread_mutex_unlock(&book->mutex);
    sql_run(book->begin);
    for (size_t i = 0; i < count; i++) {
        sqlite_wallets_pay(&book->wallets, batch[i]);
    }
    sql_run(book->commit);
    pthread_mutex_lock(&book->mutex);
    book->done++;
    pthread_mutex_unlock(&book->mutex);
    pthread_cond_broadcast(&book->committed);
    pthread_mutex_lock(&book->mutex);
}

static void *keep_committing(void *context)
{
    ledger *book = context;
    pthread_mutex_lock(&book->mutex);
    while (!book->is_closing) {
        if (book->waiting_count > 0) {
            commit_waiting(book);
        } else {
            pthread_cond_wait(&book->arrived, &book->mutex);
        }
    }
    pthread_mutex_unlock(&book->mutex);
    return NULL;
}

static ledger *open_ledger(const char *name, size_t wallets, bool durable)
{
    sqlite3 *db = sql_open(name, durable);
    ledger *book = bench_allocate(1, sizeof *book);
    *book = (ledger){.wallets = sqlite_wallets_make(db, wallets),
                     .begin = sql_prepare(db, "BEGIN"),
                     .commit = sql_prepare(db, "COMMIT"),
                     .mutex = PTHREAD_MUTEX_INITIALIZER,
                     .arrived = PTHREAD_COND_INITIALIZER,
                     .committed = PTHREAD_COND_INITIALIZER};
    return book;
}

static void *open_with_leader(size_t wallets, bool durable)
{
    return open_ledger("leader.sqlite", wallets, durable);
}

static void *open_with_committer(size_t wallets, bool durable)
{
    ledger *book = open_ledger("committer.sqlite", wallets, durable);
    book->has_committer = true;
    if (pthread_create(&book->committer, NULL, keep_committing, book) != 0) {
        bench_fail("cannot start a thread");
    }
    return book;
}

static void close_ledger(void *context)
{
    ledger *book = context;
    if (book->has_committer) {
        pthread_mutex_lock(&book->mutex);
        book->is_closing = true;
        pthread_cond_signal(&book->arrived);
        pthread_mutex_unlock(&book->mutex);
        pthread_join(book->committer, NULL);
    }
    sql_close(book->wallets.db);
    free(book);
}

static void pay(void *context, transfer payment)
{
    ledger *book = context;
    pthread_mutex_lock(&book->mutex);
    book->waiting[book->waiting_count++] = payment;
    pthread_cond_signal(&book->arrived);
    for (const uint64_t batch = book->taken + 1; book->done < batch;) {
        if (!book->has_committer && book->done == book->taken) {
            commit_waiting(book);
        } else {
            pthread_cond_wait(&book->committed, &book->mutex);
        }
    }
    pthread_mutex_unlock(&book->mutex);
}

static uint64_t digest(void *context)
{
    const ledger *book = context;
    return sqlite_wallets_digest(&book->wallets);
}

const ledger_peer sqlite_committer_ledger = {
    "SQLite, a committer", open_with_committer, close_ledger, pay, NULL, digest};
const ledger_peer sqlite_leader_ledger = {
    "SQLite, a leader", open_with_leader, close_ledger, pay, NULL, digest};
