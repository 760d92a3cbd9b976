/* Making and destroying the queries that a caller holds. */
#ifndef ORR_ENGINE_QUERY_QUERIES_H
#define ORR_ENGINE_QUERY_QUERIES_H

#include "engine/query/query.h"

/* `owner` is zeroed but for its fixed members. */
void orr_queries_init(orr_queries *owner);

/* After the systems have given their batches back. */
void orr_queries_free(orr_queries *owner);

/* orr_query_create(). */
orr_status orr_queries_create(orr_queries *owner, const orr_query_desc *desc, orr_query **query);

#endif
