#include "txn/commands/skips.h"

#include <inttypes.h>

enum { LOGGED_SKIPS = 8 };

static orr_status keep_message(orr_skips *skips, size_t *offset)
{
    orr_encoder out = {skips->queue->heap, &skips->messages, ORR_OK};
    *offset = skips->messages.count;
    orr_put(&out, orr_error_message(), strlen(orr_error_message()) + 1);
    return out.status;
}

static const char *message_of(const orr_skips *skips, const orr_kept_skip *skip)
{
    return (const char *)skips->messages.items + skip->message;
}

static size_t kept_count(const orr_skips *skips)
{
    return ORR_MIN(skips->kept.count, skips->counts.skipped);
}

orr_status orr_skips_add(orr_skips *skips, orr_status reason, orr_entity entity, const char *system)
{
    skips->kept.count = kept_count(skips);
    if (skips->counts.skipped++ >= LOGGED_SKIPS && skips->queue->on_skip == NULL) {
        return ORR_OK;
    }
    orr_kept_skip skip = {reason, entity, system, 0};
    ORR_TRY(keep_message(skips, &skip.message));
    return ORR_VEC_APPEND(skips->queue->heap, &skips->kept, skip);
}

void orr_skips_add_overwrite(orr_skips *skips, orr_entity entity, const orr_record *record,
                             const char *system)
{
    if (skips->counts.overwritten++ == 0) {
        skips->first_overwrite.entity = entity;
        skips->first_overwrite.record = record;
        skips->first_overwrite.system = system;
    }
}

orr_status orr_skips_refuse(orr_skips *skips, const void *subject, orr_status reason)
{
    orr_heap *heap = skips->queue->heap;
    orr_kept_skip refusal = {.reason = reason};
    if (orr_skips_has_refused(skips, subject)) {
        return ORR_OK;
    }
    ORR_TRY(keep_message(skips, &refusal.message));
    ORR_TRY(ORR_VEC_APPEND(heap, &skips->refusals, refusal));
    return orr_map_set(heap, &skips->refused, (uintptr_t)subject, skips->refusals.count - 1);
}

orr_status orr_skips_raise(const orr_skips *skips, const void *subject)
{
    const orr_kept_skip *refusal =
        &skips->refusals.items[*orr_map_find(&skips->refused, (uintptr_t)subject)];
    return ORR_FAIL(refusal->reason, "%s", message_of(skips, refusal));
}

static const char *of_the_system(const char *system)
{
    return *system != '\0' ? " of the system " : "";
}

static void tell_handler(const orr_skips *skips)
{
    const orr_command_queue *queue = skips->queue;
    orr_callback_scope scope = {.heap = queue->heap, .name = "a skip handler"};
    orr_callback_enter(&scope);
    for (size_t at = 0; at < kept_count(skips); at++) {
        const orr_kept_skip *skip = &skips->kept.items[at];
        queue->on_skip(queue->skip_context,
                       &ORR_INIT(orr_skip, .reason = skip->reason, .entity = skip->entity,
                                 .system = skip->system, .message = message_of(skips, skip)));
    }
    orr_callback_leave(&scope);
}

static void tell_log(const orr_skips *skips, const orr_logger *logger)
{
    for (size_t at = 0; at < kept_count(skips); at++) {
        const orr_kept_skip *skip = &skips->kept.items[at];
        orr_log(logger, ORR_LOG_WARNING, "skipped a command%s%s: %s", of_the_system(skip->system),
                skip->system, message_of(skips, skip));
    }
    if (skips->counts.skipped > LOGGED_SKIPS) {
        orr_log(logger, ORR_LOG_WARNING, "skipped %zu more commands",
                skips->counts.skipped - LOGGED_SKIPS);
    }
}

void orr_skips_report(const orr_skips *skips)
{
    const orr_logger *logger = skips->queue->logger;
    if (skips->queue->on_skip != NULL) {
        tell_handler(skips);
    } else {
        tell_log(skips, logger);
    }
    if (skips->counts.overwritten > 0) {
        const char *system = skips->first_overwrite.system;
        orr_log(logger, ORR_LOG_WARNING,
                "a command%s%s overwrote the %s that an earlier one gave entity %" PRIu64
                " (%" PRIu64 " such in this playback); to build on it, use orr_commands_transact()",
                of_the_system(system), system, skips->first_overwrite.record->name,
                skips->first_overwrite.entity, skips->counts.overwritten);
    }
}

void orr_skips_free(orr_skips *skips)
{
    ORR_VEC_FREE(&skips->kept);
    ORR_VEC_FREE(&skips->refusals);
    orr_map_free(&skips->refused);
    ORR_VEC_FREE(&skips->messages);
}
