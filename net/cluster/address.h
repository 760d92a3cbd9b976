/* Where the tables are: a parsed connection string and a schema. It keeps the password out of
 * messages. Once made it never changes, so any thread may use it. */
#ifndef ORR_NET_CLUSTER_ADDRESS_H
#define ORR_NET_CLUSTER_ADDRESS_H

#include "base/error.h"

#include <libpq-fe.h>
#include <orrery/schema.h>

typedef struct orr_name {
    char text[ORR_MAX_NAME + 1];
} orr_name;

/* Copies a caller's name. `what` is as in "a zone's name". Statuses: ORR_LIMIT. */
orr_status orr_name_take(orr_name *name, const char *text, const char *what);

typedef struct orr_address {
    PQconninfoOption *options;
    orr_name schema;
} orr_address;

/* Either text may be NULL for its default. Free it whatever the status. */
orr_status orr_address_parse(orr_address *address, const char *connection, const char *schema);
void orr_address_free(orr_address *address);

/* Makes `text`, which is libpq's or the server's, the thread's message, on one line and with no
 * password in it. Gives `status`. */
orr_status orr_address_fail(const orr_address *address, orr_status status, const char *text);

#endif
