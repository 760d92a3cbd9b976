/* What must hold when any bytes are unpacked. It needs no test framework, so the fuzz target shares
 * it. A call that fails gives NULL or false, and leaves orr_error_message(). */
#ifndef ORR_TESTS_PARCEL_TRIAL_H
#define ORR_TESTS_PARCEL_TRIAL_H

#include <orrery/orrery.h>

/* An empty database in memory with town_schema.h at `revision`, and a record with a tree. */
orr_db *parcel_open(uint32_t revision);

/* A small subtree of revision 1, with every kind of value and a reference that points out. */
bool parcel_pack_sample(orr_parcel *parcel);

/* Makes the checksum and the stated size right again, so that damage gets past them. */
void parcel_seal(uint8_t *bytes, size_t size);

/* Unpacks into an empty database, and leaves it empty. Gives the promise that was broken, or NULL.
 */
const char *parcel_try(orr_db *db, const uint8_t *bytes, size_t size, orr_status *status);

#endif
