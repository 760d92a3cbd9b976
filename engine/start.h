/* Giving a database that has just been wired its first state: an empty one, or its folder's. */
#ifndef ORR_ENGINE_START_H
#define ORR_ENGINE_START_H

#include "engine/database.h"

/* Recovers the folder `path`, upgrades it if it is to be written, and starts its log. For NULL, it
 * starts empty in memory. */
orr_status orr_db_start(orr_db *db, const char *path);

#endif
