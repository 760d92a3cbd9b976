/* Orrery: an in-process entity database for simulation servers. This header is the whole API. */
#ifndef ORRERY_ORRERY_H
#define ORRERY_ORRERY_H

#include <orrery/clients.h>
#include <orrery/commands.h>
#include <orrery/common.h>
#include <orrery/copy.h>
#include <orrery/database.h>
#include <orrery/disable.h>
#include <orrery/dump.h>
#include <orrery/events.h>
#include <orrery/figures.h>
#include <orrery/find.h>
#include <orrery/hierarchy.h>
#include <orrery/inspect.h>
#include <orrery/interest.h>
#include <orrery/join.h>
#include <orrery/list.h>
#include <orrery/log.h>
#include <orrery/past.h>
#include <orrery/pool.h>
#include <orrery/query.h>
#include <orrery/results.h>
#include <orrery/schema.h>
#include <orrery/spatial.h>
#include <orrery/tick.h>
#include <orrery/timings.h>
#include <orrery/txn.h>

#endif
