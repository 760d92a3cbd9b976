#include "tests/support/decoder_trial.h"

#include "tests/support/promise.h"

#include <stdlib.h>
#include <string.h>

enum { SCRIPT_MAX_BYTES = 1 << 17, DEFAULT_MAX_BYTES = 64 << 20 };

static void *allocate(void *context, size_t size)
{
    decoder_trial *trial = context;
    if (trial->fail_in != 0 && --trial->fail_in == 0) {
        return NULL;
    }
    trial->live_bytes += size;
    trial->has_passed_limit |=
        trial->live_bytes > (trial->max_bytes != 0 ? trial->max_bytes : DEFAULT_MAX_BYTES);
    return malloc(size);
}

static void release(void *context, void *memory, size_t size)
{
    ((decoder_trial *)context)->live_bytes -= size;
    free(memory);
}

/* A block of its own, so that a read past its end is caught. */
static void *isolate(const void *bytes, size_t size)
{
    void *copy = size > 0 ? malloc(size) : NULL;
    return copy != NULL ? memcpy(copy, bytes, size) : NULL;
}

static uint64_t mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

static orr_decoder_component_info describe(const orr_decoder *decoder,
                                           orr_decoder_component component)
{
    orr_decoder_component_info info = ORR_DECODER_INIT(orr_decoder_component_info);
    orr_decoder_describe_component(decoder, component, &info, NULL);
    return info;
}

/* A copy's digest is the sum of those of its entities and values, so changes can follow it. */
static uint64_t digest_entity(orr_decoder_entity entity)
{
    return mix(mix(1, entity), 2);
}

static uint64_t digest_value(const orr_decoder *decoder, orr_decoder_entity entity,
                             orr_decoder_component component, const uint8_t *items, size_t count)
{
    if (items == NULL) {
        return 0;
    }
    const size_t size = count * describe(decoder, component).size;
    uint64_t hash = mix(mix(digest_entity(entity), component), count);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, items + at, size - at < sizeof word ? size - at : sizeof word);
        hash = mix(hash, word);
    }
    return hash;
}

static uint64_t digest_copy(const orr_decoder *decoder, uint32_t components)
{
    size_t entity_count, count;
    const orr_decoder_entity *entities = orr_decoder_entities(decoder, &entity_count);
    uint64_t sum = 0;
    for (size_t at = 0; at < entity_count; at++) {
        sum += orr_decoder_contains(decoder, entities[at]) ? digest_entity(entities[at]) : 1;
        for (orr_decoder_component component = 1; component <= components; component++) {
            const void *items = orr_decoder_get_list(decoder, entities[at], component, &count);
            sum += digest_value(decoder, entities[at], component, items, count);
        }
    }
    return sum;
}

static const char *follow_value(decoder_trial *trial, const orr_decoder_change *change)
{
    const orr_decoder *decoder = trial->decoder;
    const orr_decoder_component_info info = describe(decoder, change->component);
    size_t count;
    PROMISE((change->before == NULL) == (change->kind == ORR_DECODER_ADDED));
    PROMISE((change->after == NULL) == (change->kind == ORR_DECODER_REMOVED));
    PROMISE(change->after ==
            orr_decoder_get_list(decoder, change->entity, change->component, &count));
    PROMISE(change->after_count == count && count <= (info.list != 0 ? info.list_max : 1));
    PROMISE((uintptr_t)change->after % sizeof(uint64_t) == 0);
    PROMISE(info.list != ORR_DECODER_LIST_TEXT || change->after == NULL ||
            strlen(change->after) == count);
    const uint64_t before = digest_value(decoder, change->entity, change->component, change->before,
                                         change->before_count);
    const uint64_t after =
        digest_value(decoder, change->entity, change->component, change->after, count);
    PROMISE(change->kind != ORR_DECODER_CHANGED || change->before_count != count ||
            memcmp(change->before, change->after, count * info.size) != 0);
    trial->digest += after - before;
    return NULL;
}

/* Moves the digest on by the changes alone. */
static const char *follow_changes(decoder_trial *trial)
{
    size_t count;
    const orr_decoder_change *changes = orr_decoder_changes(trial->decoder, &count);
    PROMISE(count == 0 || trial->status == ORR_DECODER_OK);
    bool is_past_leavers = false;
    for (size_t at = 0; at < count; at++) {
        const orr_decoder_change *change = &changes[at];
        const bool is_there = orr_decoder_contains(trial->decoder, change->entity);
        const bool continues = at > 0 && change[-1].entity == change->entity;
        PROMISE(is_there || !is_past_leavers);
        PROMISE(!continues || change[-1].kind != ORR_DECODER_LEFT);
        is_past_leavers = is_there;
        if (change->kind == ORR_DECODER_ENTERED) {
            PROMISE(is_there && !continues && change->component == 0);
            trial->digest += digest_entity(change->entity);
        } else if (change->kind == ORR_DECODER_LEFT) {
            PROMISE(!is_there && change->component == 0);
            trial->digest -= digest_entity(change->entity);
        } else {
            PROMISE(!continues || change[-1].component < change->component);
            PROMISES_OF(follow_value(trial, change));
        }
    }
    return NULL;
}

static orr_decoder_stats stats_of(const orr_decoder *decoder)
{
    orr_decoder_stats stats = ORR_DECODER_INIT(orr_decoder_stats);
    orr_decoder_get_stats(decoder, &stats, NULL);
    return stats;
}

static const char *check_outcome(const decoder_trial *trial)
{
    PROMISE(!trial->has_passed_limit);
    PROMISE((trial->status == ORR_DECODER_OK) == (trial->error.message[0] == '\0'));
    PROMISE(trial->status != ORR_DECODER_INVALID);
    PROMISE(trial->live_bytes <= stats_of(trial->decoder).bytes);
    return NULL;
}

const char *trial_start(decoder_trial *trial, const void *description, size_t size)
{
    orr_decoder_options options = ORR_DECODER_INIT(orr_decoder_options, .session = trial->session,
                                                   .max_bytes = trial->max_bytes);
    void *bytes = isolate(description, size);
    const orr_decoder_status plain = orr_decoder_create(bytes, size, &options, &trial->twin, NULL);
    options.allocate = allocate;
    options.release = release;
    options.allocator_context = trial;
    trial->error.message[0] = '\0';
    trial->status = orr_decoder_create(bytes, size, &options, &trial->decoder, &trial->error);
    free(bytes);
    trial->schema_hash = stats_of(trial->decoder).schema_hash;
    trial->components = stats_of(trial->decoder).components;
    PROMISE(trial->status == plain || trial->status == ORR_DECODER_NO_MEMORY);
    PROMISE((trial->status == ORR_DECODER_OK) == (trial->decoder != NULL));
    return check_outcome(trial);
}

static const char *compare_with_twin(const decoder_trial *trial)
{
    uint8_t ours[ORR_DECODER_MAX_ACKNOWLEDGEMENT], its[ORR_DECODER_MAX_ACKNOWLEDGEMENT];
    const size_t size = orr_decoder_acknowledge(trial->decoder, ours);
    PROMISE(trial->status == ORR_DECODER_SCHEMA ||
            (size == orr_decoder_acknowledge(trial->twin, its) && memcmp(ours, its, size) == 0));
    PROMISE(orr_decoder_tick(trial->decoder) == orr_decoder_tick(trial->twin));
    PROMISE(stats_of(trial->decoder).session == stats_of(trial->twin).session);
    PROMISE(stats_of(trial->decoder).bytes == stats_of(trial->twin).bytes);
    PROMISE(digest_copy(trial->decoder, trial->components) == trial->digest);
    PROMISE(digest_copy(trial->twin, trial->components) == trial->digest);
    return check_outcome(trial);
}

const char *trial_apply(decoder_trial *trial, const void *packet, size_t size)
{
    void *bytes = isolate(packet, size);
    trial->error.message[0] = '\0';
    trial->status = orr_decoder_apply(trial->decoder, bytes, size, &trial->error);
    const bool is_applied = trial->status == ORR_DECODER_OK;
    /* No bytes still make the twin let go of its last changes. */
    const orr_decoder_status twins =
        orr_decoder_apply(trial->twin, bytes, is_applied ? size : 0, NULL);
    free(bytes);
    PROMISE(!is_applied || twins == ORR_DECODER_OK);
    PROMISES_OF(follow_changes(trial));
    return compare_with_twin(trial);
}

const char *trial_end(decoder_trial *trial)
{
    orr_decoder_destroy(trial->decoder);
    orr_decoder_destroy(trial->twin);
    trial->decoder = trial->twin = NULL;
    PROMISE(trial->live_bytes == 0);
    return NULL;
}

static void add_to_script(wire_writer *script, const wire_writer *message)
{
    wire_bits(script, wire_size(message), 16);
    wire_bytes(script, message->bytes, wire_size(message));
}

void trial_sample_script(wire_writer *script)
{
    static wire_writer message;
    script->bits = 0;
    wire_sample_description(&message);
    add_to_script(script, &message);
    for (size_t at = 0; wire_sample_packet(at) != NULL; at++) {
        wire_start_packet(&message, 0, 10 * (at + 1));
        wire_put(&message, "%s", wire_sample_packet(at));
        add_to_script(script, &message);
    }
}

/* Seals the script's next message, and returns how much of the script that took. */
static size_t take_from_script(const uint8_t *script, size_t left, uint32_t schema_hash,
                               wire_writer *message)
{
    const size_t stated = script[0] | (size_t)script[1] << 8;
    const size_t size = stated < left - 2 ? stated : left - 2;
    memcpy(message->bytes, script + 2, size);
    message->bits = 8 * size;
    for (size_t at = 0; at < sizeof schema_hash; at++) {
        message->bytes[2 + at] ^= (uint8_t)(schema_hash >> 8 * at);
    }
    wire_seal(message);
    return 2 + size;
}

const char *trial_run_script(const uint8_t *script, size_t size, size_t *applied)
{
    static wire_writer message;
    decoder_trial trial = {.max_bytes = SCRIPT_MAX_BYTES};
    const char *broken = NULL;
    for (size_t at = 0; at + 2 <= size && broken == NULL && (at == 0 || trial.decoder != NULL);) {
        at += take_from_script(script + at, size - at, trial.schema_hash, &message);
        if (trial.decoder == NULL) {
            broken = trial_start(&trial, message.bytes, wire_size(&message));
        } else {
            broken = trial_apply(&trial, message.bytes, wire_size(&message));
            *applied += trial.status == ORR_DECODER_OK;
        }
    }
    const char *unfinished = trial_end(&trial);
    return broken != NULL ? broken : unfinished;
}
