/* Gathering a database's figures. */
#ifndef ORR_ENGINE_TIMINGS_H
#define ORR_ENGINE_TIMINGS_H

#include "engine/database.h"

/* An orr_reading_fn for an orr_db. Any thread may call it. */
void orr_db_take_reading(void *database, orr_reading *reading);

#endif
