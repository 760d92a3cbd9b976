/* The tip file, where the writer and its readers meet.
 *
 * It holds the number of the last record that is known to be durable. The writer publishes that
 * after each flush, and never flushes it: so it may be too low, but never too high. Readers pin the
 * number of the segment that they are in, and a writer pins 0 for as long as it is publishing. */
#ifndef ORR_STORAGE_DISK_TIP_H
#define ORR_STORAGE_DISK_TIP_H

#include "storage/disk/file.h"

#include <orrery/log.h>

enum { ORR_WRITER_PIN = 0 };

orr_status orr_tip_publish(const orr_file *tip, const orr_position *durable);

/* False, with 0, unless the file is open and has a number for the timeline of `position`. */
bool orr_tip_read(const orr_file *tip, const orr_position *position, uint64_t *record);

#endif
