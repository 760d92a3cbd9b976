/* The identity of a database. */
#ifndef ORR_BASE_UUID_H
#define ORR_BASE_UUID_H

#include "base/error.h"

enum { ORR_UUID_SIZE = 16 };

/* A random, version 4 UUID. */
orr_status orr_uuid_generate(uint8_t uuid[ORR_UUID_SIZE]);

#endif
