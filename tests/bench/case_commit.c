/* Transfers between wallets: commit_async, commit_durable and commit_group. */
#include "ledger.h"

/* clang-format off */
static const ledger_case cases[] = {
    {"commit_async", "100k", &orrery_ledger, {&sqlite_ledger}, false, 1, 300000, BENCH_ROUNDS},
    {"commit_durable", "100k", &orrery_ledger, {&sqlite_ledger, &lmdb_ledger},
     true, 1, 300, BENCH_MAX_ROUNDS},
    {"commit_group", "100k", &orrery_ledger, {&sqlite_committer_ledger, &sqlite_leader_ledger},
     true, LEDGER_MAX_THREADS, 150, 9},
};
/* clang-format on */

void bench_commit(void)
{
    ledger_run(cases, COUNT_OF(cases));
}
