/* Checking the parent links of a commit that comes from a log, before a derived state takes it. */
#ifndef ORR_ENGINE_LOG_LINK_CHECK_H
#define ORR_ENGINE_LOG_LINK_CHECK_H

#include "txn/state/write_set.h"

/* After `set`, every parent must be alive and no entity its own ancestor. Statuses: ORR_CORRUPT. */
orr_status orr_check_links(const orr_world *world, orr_write_set *set);

#endif
