/* The status command's three tables, and its verdict. */
#ifndef CLI_CLUSTER_STATUS_H
#define CLI_CLUSTER_STATUS_H

#include "cli/cluster/snapshot.h"

enum { STATUS_ZONES, STATUS_STANDBYS, STATUS_PARCELS, STATUS_ALL };

/* Of the tables, and then NULL. */
extern const char *const STATUS_NAMES[];

/* Prints one table, or all that the format can hold: a CSV file has only the first. */
bool print_status(const snapshot *cluster, size_t which, size_t format);

/* Says on standard error what needs an operator, and gives whether anything does. */
bool print_alerts(const snapshot *cluster);

#endif
