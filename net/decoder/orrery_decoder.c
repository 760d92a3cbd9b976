/* The decoder of docs/wire-format.md. It is one file so that a client can copy it.
 *
 * Every entity has a place and every component a value twice over: `before` the packet and `after`
 * it. The two are the same unless the entity is on the list of those that the packet touched.
 * Reading a packet changes only `after`. If the packet is refused, `before` is put back, which
 * needs no memory. If it is applied, the differences are its changes, and `before` is kept for the
 * caller until the next packet.
 *
 * The parts, in order: errors, memory, bits, the description, values, the copy, records, large
 * values, changes, packets, and the calls that only read. */
#include "orrery_decoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    VERSION = 1,
    MAX_NAME = 63,
    MAX_COMPONENTS = 1024,
    MAX_FIELDS = 256,
    MAX_STRUCT = 16384,
    MAX_LIST_BYTES = 1 << 24,
    MAX_EXPONENT = 60,
    MAX_PACKET = 65535,
    MAX_TRANSFER = 1 << 27,
    PLACE_BITS = 20,
    NOWHERE = 1 << PLACE_BITS, /* The place of an entity that is not in the copy. */
    LANES = 8,
    CHECK_BYTES = 4,
    RAW_WIDTH = 31, /* A stepped field of this width holds IEEE 754 bits. */
    DEFAULT_MAX_BYTES = 64 << 20
};

/* The format's floats are IEEE 754's. */
typedef char floats_have_4_and_8_bytes[sizeof(float) == 4 && sizeof(double) == 8 ? 1 : -1];

typedef struct field_layout {
    char name[MAX_NAME + 1];
    uint32_t type, scalar, offset, scalars, scalar_size;
    double step; /* 0 unless it is stepped. */
} field_layout;

typedef struct component_layout {
    char name[MAX_NAME + 1];
    uint32_t list, size, list_max, field_count;
    field_layout *fields;
} component_layout;

typedef struct value {
    uint8_t *items; /* NULL if it has no bytes. */
    uint32_t count;
    bool is_present;
} value;

/* One component of one entity. `after` may share its items with `before`. */
typedef struct cell {
    struct cell *next; /* With a higher index. */
    uint32_t index;
    value before, after;
} cell;

typedef struct tree_node {
    struct tree_node *children[2];
    uint64_t key;
} tree_node;

typedef struct entry {
    tree_node by_id;
    tree_node by_place; /* Its key is the place after the packet. In the tree unless NOWHERE. */
    cell *cells;
    struct entry *next_touched;
    uint64_t tick; /* Of the last packet before this one that had a record of it. */
    uint32_t place_before;
    uint32_t position; /* In the decoder's `ids`. */
    bool is_touched;
    bool has_record; /* The packet has updated or entered it. */
} entry;

typedef struct transfer {
    uint64_t serial;
    uint32_t size, missing;
    uint8_t *bytes; /* Then a bit for each that has come. NULL once it is complete. */
} transfer;

typedef struct heap {
    orr_decoder_allocate_fn *allocate;
    orr_decoder_release_fn *release;
    void *context;
    uint64_t bytes, peak_bytes, max_bytes;
} heap;

struct orr_decoder {
    heap memory;

    component_layout *components;
    uint32_t component_count, index_bits, schema_hash;

    uint32_t session;
    uint32_t mismatched_session; /* The last packet's, if it had another schema hash. */
    uint64_t tick;
    uint64_t earlier_ticks; /* As in an acknowledgement. */

    tree_node *by_id, *by_place;
    orr_decoder_entity *ids;
    size_t id_count, id_capacity;
    transfer lanes[LANES];

    entry *first_touched, *last_touched;
    orr_decoder_change *changes;
    size_t change_count;
};

/* What a tag and an empty list point to. It is aligned for any item, and reads as empty text. */
static const uint64_t no_bytes = 0;

/* Errors */

/* REPORT(error, status, format, ...) writes the message, if there is an `error`, and is `status`.
 */
#define REPORT(error, status, ...)                                                                 \
    ((error) == NULL ? (status)                                                                    \
                     : (snprintf((error)->message, sizeof(error)->message, __VA_ARGS__),           \
                        make_printable((error)->message), (status)))

/* A message may quote a name that the caller gave. */
static void make_printable(char *text)
{
    for (; *text != '\0'; text++) {
        if (*text < ' ' || *text > '~') {
            *text = '?';
        }
    }
}

static orr_decoder_status report_null(orr_decoder_error *error, const char *arguments)
{
    return REPORT(error, ORR_DECODER_INVALID, "%s must not be NULL", arguments);
}

/* Reads a message's bits. It remembers its first failure and then gives zeros, so a run of reads
 * needs one check at its end. */
typedef struct reader {
    const uint8_t *bytes;
    uint64_t at, end; /* In bits. */
    orr_decoder_status status;
    const char *problem;
    const component_layout *component; /* What is being read, for the message. */
} reader;

static reader start_reading(const void *bytes, size_t size)
{
    const reader in = {(const uint8_t *)bytes, 0, (uint64_t)size * 8, ORR_DECODER_OK, NULL, NULL};
    return in;
}

static bool is_sound(const reader *in)
{
    return in->status == ORR_DECODER_OK;
}

static void fail(reader *in, orr_decoder_status status, const char *problem)
{
    if (is_sound(in)) {
        in->status = status;
        in->problem = problem;
    }
}

/* Returns whether all is still well. */
static bool require(reader *in, bool condition, const char *problem)
{
    if (!condition) {
        fail(in, ORR_DECODER_CORRUPT, problem);
    }
    return condition && is_sound(in);
}

static orr_decoder_status report_failure(const reader *in, const char *what, const heap *memory,
                                         orr_decoder_error *error)
{
    if (in->status == ORR_DECODER_LIMIT) {
        return REPORT(error, in->status,
                      "the %s needs more memory than max_bytes, which is %llu: raise it", what,
                      (unsigned long long)memory->max_bytes);
    }
    return REPORT(error, in->status, "the %s is refused: %s%s%s", what, in->problem,
                  in->component != NULL ? ", in " : "",
                  in->component != NULL ? in->component->name : "");
}

/* Memory */

static void *allocate_with_malloc(void *context, size_t size)
{
    (void)context;
    return malloc(size);
}

static void release_with_free(void *context, void *block, size_t size)
{
    (void)context;
    (void)size;
    free(block);
}

/* With what a usual allocator adds, so that many small blocks cannot get round the limit. */
static uint64_t cost_of(size_t size)
{
    return ((uint64_t)size + 15) / 16 * 16 + 16;
}

/* Returns zeroed memory. It is NULL if `size` is 0, or if `in` has failed or now does. */
static void *allocate(heap *memory, size_t size, reader *in)
{
    if (size == 0 || !is_sound(in)) {
        return NULL;
    }
    if (cost_of(size) > memory->max_bytes - memory->bytes) {
        fail(in, ORR_DECODER_LIMIT, "max_bytes is reached");
        return NULL;
    }
    void *block = memory->allocate(memory->context, size);
    if (block == NULL) {
        fail(in, ORR_DECODER_NO_MEMORY, "the allocator has no memory for it");
        return NULL;
    }
    memory->bytes += cost_of(size);
    if (memory->bytes > memory->peak_bytes) {
        memory->peak_bytes = memory->bytes;
    }
    return memset(block, 0, size);
}

static void release(heap *memory, void *block, size_t size)
{
    if (block != NULL) {
        memory->bytes -= cost_of(size);
        memory->release(memory->context, block, size);
    }
}

/* Bits */

static bool has_bits(reader *in, uint64_t count)
{
    return require(in, count <= in->end - in->at, "it ends too soon");
}

static uint64_t read_bits(reader *in, uint32_t count)
{
    if (count == 0 || !has_bits(in, count)) {
        return 0;
    }
    const uint8_t *byte = in->bytes + in->at / 8;
    const uint32_t skipped = (uint32_t)(in->at % 8);
    uint64_t bits = (uint64_t)*byte >> skipped;
    for (uint32_t got = 8 - skipped; got < count; got += 8) {
        bits |= (uint64_t)(*++byte) << got;
    }
    in->at += count;
    return bits & (UINT64_MAX >> (64 - count));
}

static bool read_flag(reader *in)
{
    return read_bits(in, 1) != 0;
}

static uint64_t read_number(reader *in)
{
    uint64_t number = 0;
    for (uint32_t shift = 0;; shift += 7) {
        const uint64_t group = read_bits(in, 8);
        if (!require(in, shift < 63 || group <= 1, "a number has more than 64 bits")) {
            return 0;
        }
        number |= (group & 0x7f) << shift;
        if (group < 0x80) {
            return number;
        }
    }
}

static uint32_t read_between(reader *in, uint32_t least, uint32_t most, const char *problem)
{
    const uint64_t number = read_number(in);
    return require(in, number >= least && number <= most, problem) ? (uint32_t)number : 0;
}

static int64_t to_signed(uint64_t number)
{
    return number % 2 == 0 ? (int64_t)(number / 2) : -(int64_t)(number / 2) - 1;
}

static uint64_t read_id(reader *in)
{
    const char *problem = "half of an id has more than 32 bits";
    const uint64_t low = read_between(in, 0, UINT32_MAX, problem);
    return low | (uint64_t)read_between(in, 0, UINT32_MAX, problem) << 32;
}

static void read_padding(reader *in)
{
    require(in, read_bits(in, (uint32_t)((8 - in->at % 8) % 8)) == 0, "its padding is not zero");
}

/* Reads `size` bytes of UTF-8 with no NUL, into `out` unless that is NULL. */
static void read_text(reader *in, uint8_t *out, uint32_t size)
{
    const char *problem = "text is not UTF-8, or has a NUL";
    uint32_t owed = 0; /* Bytes of the present character. */
    uint32_t least = 0x80, most = 0xbf;
    for (uint32_t at = 0; at < size && is_sound(in); at++) {
        const uint32_t byte = (uint32_t)read_bits(in, 8);
        if (owed > 0) {
            require(in, byte >= least && byte <= most, problem);
            owed--;
        } else {
            require(in, (byte > 0 && byte < 0x80) || (byte >= 0xc2 && byte <= 0xf4), problem);
            owed = byte < 0x80 ? 0 : byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
        }
        /* These first bytes could start a form that is too long, a surrogate or too high. */
        least = byte == 0xe0 ? 0xa0 : byte == 0xf0 ? 0x90 : 0x80;
        most = byte == 0xed ? 0x9f : byte == 0xf4 ? 0x8f : 0xbf;
        if (out != NULL) {
            out[at] = (uint8_t)byte;
        }
    }
    require(in, owed == 0, problem);
}

static uint32_t crc32c(const uint8_t *bytes, size_t size)
{
    static const uint32_t of_nibble[16] = {0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1,
                                           0x417b1dbc, 0x5125dad3, 0x61c69362, 0x7198540d,
                                           0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
                                           0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75};
    uint32_t crc = UINT32_MAX;
    for (size_t at = 0; at < size; at++) {
        crc ^= bytes[at];
        crc = (crc >> 4) ^ of_nibble[crc & 15];
        crc = (crc >> 4) ^ of_nibble[crc & 15];
    }
    return ~crc;
}

/* Checks a message's first two bytes and its last four, and leaves `in` with what is between them.
 * Returns the check. */
static uint32_t open_message(reader *in, char letter)
{
    if (read_bits(in, 8) != (uint64_t)letter) {
        fail(in, ORR_DECODER_FOREIGN, "its first byte is that of some other message");
    }
    const uint64_t version = read_bits(in, 8);
    if (version > VERSION) {
        fail(in, ORR_DECODER_NEWER_FORMAT, "it is of a later version than 1, which this reads");
    }
    if (!require(in, version == VERSION, "its version is 0") ||
        !has_bits(in, (uint64_t)CHECK_BYTES * 8)) {
        return 0;
    }
    const size_t size = (size_t)(in->end / 8) - CHECK_BYTES;
    reader tail = start_reading(in->bytes + size, CHECK_BYTES);
    const uint32_t check = (uint32_t)read_bits(&tail, 32);
    require(in, check == crc32c(in->bytes, size), "it is cut or damaged, since its check is wrong");
    in->end = (uint64_t)size * 8;
    return check;
}

/* The description */

static void read_name(reader *in, char *name)
{
    const uint32_t size = read_between(in, 1, MAX_NAME, "a name is empty or too long");
    for (uint32_t at = 0; at < size; at++) {
        const uint64_t byte = read_bits(in, 8);
        require(in, byte > ' ' && byte <= '~', "a name is not printable ASCII");
        name[at] = (char)byte;
    }
}

static double read_step(reader *in)
{
    int64_t exponent =
        to_signed(read_between(in, 0, 2 * MAX_EXPONENT, "a step is too small or too large"));
    double step = 1;
    for (; exponent > 0; exponent--) {
        step *= 2;
    }
    for (; exponent < 0; exponent++) {
        step /= 2;
    }
    return step;
}

/* The field must lie between `start` and `end` in its struct. Returns where it ends. */
static uint32_t read_field_layout(reader *in, field_layout *field, uint32_t start, uint32_t end)
{
    static const uint8_t scalar_sizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 0, 8};
    const char *misplaced = "a field is empty, overlaps another or is outside its struct";
    read_name(in, field->name);
    field->type = (uint32_t)read_bits(in, 8);
    field->scalar = (uint32_t)read_bits(in, 8);
    field->offset = read_between(in, start, end, misplaced);
    field->scalars = read_between(in, 1, end, misplaced);
    field->scalar_size = read_between(in, 1, end, misplaced);
    const uint32_t size = field->scalars * field->scalar_size;
    require(in, size <= end - field->offset, misplaced);
    if (require(in, field->scalar >= ORR_DECODER_BOOL && field->scalar <= ORR_DECODER_ENTITY,
                "a field has an unknown type of scalar")) {
        require(in,
                field->scalar == ORR_DECODER_STRING ||
                    field->scalar_size == scalar_sizes[field->scalar],
                "a scalar has the wrong size for its type");
    }
    const bool is_real = field->scalar == ORR_DECODER_F32 || field->scalar == ORR_DECODER_F64;
    const uint64_t is_stepped = read_bits(in, 8);
    require(in, is_stepped <= (is_real ? 1u : 0u), "a field cannot be stepped in that way");
    field->step = is_stepped != 0 ? read_step(in) : 0;
    return field->offset + size;
}

static void read_component_layout(reader *in, heap *memory, component_layout *component)
{
    read_name(in, component->name);
    if (!is_sound(in)) {
        return;
    }
    in->component = component;
    component->list = (uint32_t)read_bits(in, 8);
    require(in, component->list <= ORR_DECODER_LIST_TEXT, "a component is of an unknown kind");
    const bool is_list = component->list != 0;
    const bool is_flat = component->list > ORR_DECODER_LIST_RECORDS;
    component->size = read_between(in, is_list ? 1 : 0, is_flat ? 1 : (uint32_t)MAX_STRUCT,
                                   "a component's size is out of range");
    const uint32_t most = is_list && component->size > 0 ? MAX_LIST_BYTES / component->size : 0;
    component->list_max = read_between(in, 0, most, "a list's maximum is out of range");
    component->field_count =
        read_between(in, 0, is_flat ? 0 : (uint32_t)MAX_FIELDS, "there are too many fields");
    component->fields =
        (field_layout *)allocate(memory, component->field_count * sizeof(field_layout), in);
    uint32_t start = 0;
    for (uint32_t at = 0; at < component->field_count && is_sound(in); at++) {
        start = read_field_layout(in, &component->fields[at], start, component->size);
    }
    if (is_sound(in)) {
        in->component = NULL;
    }
}

static void read_description(reader *in, orr_decoder *decoder)
{
    const uint32_t count = read_between(in, 1, MAX_COMPONENTS, "it has no components, or too many");
    component_layout *components =
        (component_layout *)allocate(&decoder->memory, count * sizeof *components, in);
    if (components == NULL) {
        return;
    }
    decoder->components = components;
    decoder->component_count = count;
    while ((count - 1) >> decoder->index_bits != 0) {
        decoder->index_bits++;
    }
    for (uint32_t at = 0; at < count && is_sound(in); at++) {
        read_component_layout(in, &decoder->memory, &components[at]);
        require(in, at == 0 || strcmp(components[at - 1].name, components[at].name) < 0,
                "its components are not in the order of their names");
    }
    require(in, strcmp(components[0].name, "(disabled)") == 0 && components[0].size == 0,
            "its first component is not the tag (disabled)");
    require(in, in->at == in->end, "bytes follow its last component");
}

/* Values. Each function that reads one takes NULL for `out`, to check it and pass over it. */

/* Stores the low `size` bytes of `bits` in this machine's order. */
static void store_bits(uint8_t *out, uint64_t bits, uint32_t size)
{
    const uint16_t two = (uint16_t)bits;
    const uint32_t four = (uint32_t)bits;
    if (size == 1) {
        *out = (uint8_t)bits;
    } else if (size == 2) {
        memcpy(out, &two, sizeof two);
    } else if (size == 4) {
        memcpy(out, &four, sizeof four);
    } else {
        memcpy(out, &bits, sizeof bits);
    }
}

static uint64_t read_integer(reader *in, uint32_t size)
{
    const uint64_t number = read_number(in);
    require(in, size == 8 || number >> (8 * size) == 0, "an integer is too large for its field");
    return number;
}

static void read_scalar(reader *in, const field_layout *field, uint8_t *out)
{
    const uint32_t size = field->scalar_size;
    uint64_t bits;
    switch (field->scalar) {
    case ORR_DECODER_STRING:
        if (out != NULL) {
            memset(out, 0, size);
        }
        read_text(in, out, read_between(in, 0, size, "a string is too long for its field"));
        return;
    case ORR_DECODER_BOOL:
        bits = read_bits(in, 1);
        break;
    case ORR_DECODER_I16:
    case ORR_DECODER_I32:
    case ORR_DECODER_I64:
        bits = (uint64_t)to_signed(read_integer(in, size));
        break;
    case ORR_DECODER_U16:
    case ORR_DECODER_U32:
    case ORR_DECODER_U64:
        bits = read_integer(in, size);
        break;
    case ORR_DECODER_ENTITY:
        bits = read_id(in);
        break;
    default:
        bits = read_bits(in, 8 * size);
        break;
    }
    if (out != NULL) {
        store_bits(out, bits, size);
    }
}

/* A stepped scalar of the copy as a count of steps, or 0 if it is NaN or 2^30 steps from zero. */
static int64_t load_steps(const field_layout *field, const uint8_t *scalar)
{
    double steps;
    if (field->scalar == ORR_DECODER_F32) {
        float narrow;
        memcpy(&narrow, scalar, sizeof narrow);
        steps = (double)narrow;
    } else {
        memcpy(&steps, scalar, sizeof steps);
    }
    steps /= field->step;
    /* By its exponent, since a client may be built with flags that assume that there is no NaN. */
    uint64_t bits;
    memcpy(&bits, &steps, sizeof bits);
    return (bits >> 52 & 0x7ff) < 1023 + 30 ? (int64_t)steps : 0;
}

static void store_steps(const field_layout *field, uint8_t *scalar, int64_t steps)
{
    const double wide = (double)steps * field->step;
    if (field->scalar == ORR_DECODER_F32) {
        const float narrow = (float)wide;
        memcpy(scalar, &narrow, sizeof narrow);
    } else {
        memcpy(scalar, &wide, sizeof wide);
    }
}

/* Each scalar becomes the count of steps that has the given low bits and is nearest to zero, or if
 * `is_near` to what it was. */
static void read_steps(reader *in, const field_layout *field, bool is_near, uint32_t width,
                       uint8_t *out)
{
    const uint64_t all_bits = (uint64_t)field->scalars * width;
    if (!has_bits(in, all_bits)) {
        return;
    }
    if (out == NULL) {
        in->at += all_bits;
        return;
    }
    const uint64_t range = (uint64_t)1 << width;
    for (uint32_t at = 0; at < field->scalars; at++, out += field->scalar_size) {
        const int64_t old = is_near ? load_steps(field, out) : 0;
        const uint64_t ahead = (read_bits(in, width) - (uint64_t)old) & (range - 1);
        store_steps(field, out, old + (int64_t)ahead - (2 * ahead >= range ? (int64_t)range : 0));
    }
}

/* `out` is the struct that has the field. */
static void read_field(reader *in, const field_layout *field, bool is_patch, uint8_t *out)
{
    out = out != NULL ? out + field->offset : NULL;
    if (field->step > 0) {
        const bool is_near = read_flag(in);
        const uint32_t width = (uint32_t)read_bits(in, 5);
        require(in, !is_near || is_patch, "a value is near another outside a patch");
        require(in, !is_near || (width > 0 && width < RAW_WIDTH), "a near value has a bad width");
        if (width != RAW_WIDTH) {
            read_steps(in, field, is_near, width, out);
            return;
        }
    }
    for (size_t at = 0; at < field->scalars && is_sound(in); at++) {
        read_scalar(in, field, out != NULL ? out + at * field->scalar_size : NULL);
    }
}

static void read_fields(reader *in, const component_layout *component, bool is_patch, uint8_t *out)
{
    for (uint32_t at = 0; at < component->field_count; at++) {
        if (read_flag(in)) {
            read_field(in, &component->fields[at], is_patch, out);
        }
    }
}

static void read_items(reader *in, const component_layout *component, value list)
{
    if (component->list == ORR_DECODER_LIST_TEXT) {
        read_text(in, list.items, list.count);
        return;
    }
    for (size_t item = 0; item < list.count && is_sound(in); item++) {
        uint8_t *out = list.items + item * component->size;
        if (component->list == ORR_DECODER_LIST_BYTES) {
            *out = (uint8_t)read_bits(in, 8);
        }
        for (uint32_t at = 0; at < component->field_count; at++) {
            read_field(in, &component->fields[at], false, out);
        }
    }
}

static value absent(void)
{
    const value none = {NULL, 0, false};
    return none;
}

static size_t bytes_of(const component_layout *component, uint32_t count)
{
    const bool has_nul = component->list == ORR_DECODER_LIST_TEXT && count > 0;
    return (size_t)count * component->size + (has_nul ? 1 : 0);
}

/* It is all zeros, or absent if `in` fails. */
static value make_value(reader *in, heap *memory, const component_layout *component, uint32_t count)
{
    const value made = {(uint8_t *)allocate(memory, bytes_of(component, count), in), count, true};
    return is_sound(in) ? made : absent();
}

static value read_whole(reader *in, heap *memory, const component_layout *component)
{
    if (component->list == 0) {
        const value single = make_value(in, memory, component, 1);
        read_fields(in, component, false, single.items);
        return single;
    }
    const uint32_t count = read_between(in, 0, component->list_max, "a list has too many items");
    /* A false count is found before it costs memory. Every field takes a bit or more. */
    has_bits(in, (uint64_t)count *
                     (component->list == ORR_DECODER_LIST_RECORDS ? component->field_count : 8));
    const value list = make_value(in, memory, component, count);
    read_items(in, component, list);
    return list;
}

static value read_patched(reader *in, heap *memory, const component_layout *component, value old)
{
    const value patched = old.is_present ? make_value(in, memory, component, 1) : absent();
    if (patched.items != NULL) {
        memcpy(patched.items, old.items, component->size);
    }
    read_fields(in, component, true, patched.items);
    return patched;
}

static const void *items_of(value of)
{
    return !of.is_present ? NULL : of.items != NULL ? (const void *)of.items : &no_bytes;
}

/* The copy.
 *
 * Entities are found by id and by place in digital search trees, where bit n of a key chooses the
 * child at depth n. So no choice of keys makes a path longer than their bits, as it could a hash
 * table's chain, and a change needs neither memory nor balancing. */

static tree_node *tree_find(tree_node *node, uint64_t key)
{
    for (uint64_t path = key; node != NULL && node->key != key; path >>= 1) {
        node = node->children[path & 1];
    }
    return node;
}

/* The link that points to the key's node, or would. */
static tree_node **tree_link(tree_node **link, uint64_t key)
{
    for (uint64_t path = key; *link != NULL && (*link)->key != key; path >>= 1) {
        link = &(*link)->children[path & 1];
    }
    return link;
}

static void tree_insert(tree_node **root, tree_node *node)
{
    node->children[0] = node->children[1] = NULL;
    *tree_link(root, node->key) = node;
}

/* Any leaf below the node shares the bits that lead to it, and so can stand in for it. */
static void tree_remove(tree_node **root, tree_node *node)
{
    tree_node **link = tree_link(root, node->key);
    tree_node **leaf_link = link;
    tree_node *leaf = node;
    while (leaf->children[0] != NULL || leaf->children[1] != NULL) {
        leaf_link = &leaf->children[leaf->children[0] == NULL ? 1 : 0];
        leaf = *leaf_link;
    }
    *leaf_link = NULL;
    if (leaf != node) {
        memcpy(leaf->children, node->children, sizeof leaf->children);
        *link = leaf;
    }
}

/* It may be one that the last packet took out of the copy. */
static entry *entry_with_id(const orr_decoder *decoder, uint64_t id)
{
    return (entry *)tree_find(decoder->by_id, id);
}

static entry *entry_in_place(const orr_decoder *decoder, uint32_t place)
{
    tree_node *node = tree_find(decoder->by_place, place);
    return node != NULL ? (entry *)(void *)((char *)node - offsetof(entry, by_place)) : NULL;
}

static bool was_in_copy(const entry *entity)
{
    return entity->place_before != NOWHERE;
}

static bool is_in_copy(const entry *entity)
{
    return entity->by_place.key != NOWHERE;
}

/* The place must be empty, or NOWHERE. */
static void move_to(orr_decoder *decoder, entry *entity, uint32_t place)
{
    if (is_in_copy(entity)) {
        tree_remove(&decoder->by_place, &entity->by_place);
    }
    entity->by_place.key = place;
    if (is_in_copy(entity)) {
        tree_insert(&decoder->by_place, &entity->by_place);
    }
}

static void touch(orr_decoder *decoder, entry *entity)
{
    if (entity->is_touched) {
        return;
    }
    entity->is_touched = true;
    entity->next_touched = NULL;
    if (decoder->last_touched != NULL) {
        decoder->last_touched->next_touched = entity;
    } else {
        decoder->first_touched = entity;
    }
    decoder->last_touched = entity;
}

/* Sets one side of a cell, and frees what it had unless the other side has that too. */
static void replace(orr_decoder *decoder, cell *owner, value *side, value with)
{
    if (owner->before.items != owner->after.items) {
        release(&decoder->memory, side->items,
                bytes_of(&decoder->components[owner->index], side->count));
    }
    *side = with;
}

/* Takes an entity out of the copy, with all of its components. */
static void evict(orr_decoder *decoder, entry *entity)
{
    touch(decoder, entity);
    move_to(decoder, entity, NOWHERE);
    for (cell *at = entity->cells; at != NULL; at = at->next) {
        replace(decoder, at, &at->after, absent());
    }
}

static void settle_entry(orr_decoder *decoder, entry *entity)
{
    for (cell **link = &entity->cells; *link != NULL;) {
        cell *at = *link;
        replace(decoder, at, &at->before, at->after);
        if (at->after.is_present) {
            link = &at->next;
        } else {
            *link = at->next;
            release(&decoder->memory, at, sizeof *at);
        }
    }
    entity->place_before = (uint32_t)entity->by_place.key;
    entity->tick = entity->has_record ? decoder->tick : entity->tick;
    entity->is_touched = entity->has_record = false;
    if (!is_in_copy(entity)) {
        tree_remove(&decoder->by_id, &entity->by_id);
        release(&decoder->memory, entity, sizeof *entity);
    }
}

/* Forgets how things were before the last packet, and its changes. */
static void settle(orr_decoder *decoder)
{
    while (decoder->first_touched != NULL) {
        entry *entity = decoder->first_touched;
        decoder->first_touched = entity->next_touched;
        settle_entry(decoder, entity);
    }
    decoder->last_touched = NULL;
    release(&decoder->memory, decoder->changes, decoder->change_count * sizeof *decoder->changes);
    decoder->changes = NULL;
    decoder->change_count = 0;
}

static void roll_back(orr_decoder *decoder)
{
    /* All go out before any goes back, since one may be in another's old place. */
    for (entry *entity = decoder->first_touched; entity != NULL; entity = entity->next_touched) {
        move_to(decoder, entity, NOWHERE);
    }
    for (entry *entity = decoder->first_touched; entity != NULL; entity = entity->next_touched) {
        move_to(decoder, entity, entity->place_before);
        entity->has_record = false;
        for (cell *at = entity->cells; at != NULL; at = at->next) {
            replace(decoder, at, &at->after, at->before);
        }
    }
    settle(decoder);
}

/* Records */

/* The choices `0`, `10` and `11`, which start a record and a part. */
enum { UPDATE = 0, ENTER = 1, LEAVE = 2 };
enum { PATCH = 0, WHOLE = 1, REMOVE = 2 };

/* The parts that are allowed in each context. */
enum {
    IN_UPDATE = 1 << PATCH | 1 << WHOLE | 1 << REMOVE,
    IN_ENTER = 1 << WHOLE,
    IN_TRANSFER = 1 << WHOLE | 1 << REMOVE
};

static uint32_t read_choice(reader *in)
{
    return !read_flag(in) ? 0 : !read_flag(in) ? 1 : 2;
}

/* Reads a gap, and returns the place that it leads to, where a gap of 1 leads to `least`. */
static uint32_t read_place(reader *in, uint32_t least)
{
    const char *problem = "a place is too high";
    uint32_t zeros = 0;
    while (!read_flag(in)) {
        if (!require(in, ++zeros <= PLACE_BITS, problem)) {
            return 0;
        }
    }
    const uint32_t place = least - 1 + ((uint32_t)1 << zeros | (uint32_t)read_bits(in, zeros));
    return require(in, place < NOWHERE, problem) ? place : 0;
}

/* Finds or adds the cell for a component, at or after `link`. Returns NULL if `in` fails. */
static cell *reach_cell(reader *in, heap *memory, cell **link, uint32_t index)
{
    while (*link != NULL && (*link)->index < index) {
        link = &(*link)->next;
    }
    if (*link == NULL || (*link)->index != index) {
        cell *added = (cell *)allocate(memory, sizeof *added, in);
        if (added == NULL) {
            return NULL;
        }
        added->next = *link;
        added->index = index;
        *link = added;
    }
    return *link;
}

static void read_part(reader *in, orr_decoder *decoder, cell *target, uint32_t allowed)
{
    const component_layout *component = &decoder->components[target->index];
    in->component = component;
    const uint32_t choice = read_choice(in);
    require(in, (allowed >> choice & 1) != 0,
            allowed == IN_ENTER ? "an enter has a patch or a removal" : "a transfer has a patch");
    if (!require(in, choice != PATCH || component->list == 0, "a list is patched")) {
        return;
    }
    replace(decoder, target, &target->after,
            choice == PATCH   ? read_patched(in, &decoder->memory, component, target->after)
            : choice == WHOLE ? read_whole(in, &decoder->memory, component)
                              : absent());
    if (is_sound(in)) {
        in->component = NULL;
    }
}

static void read_parts(reader *in, orr_decoder *decoder, entry *entity, uint32_t allowed)
{
    cell **link = &entity->cells;
    uint32_t least = 0;
    while (read_flag(in)) {
        const uint32_t index = (uint32_t)read_bits(in, decoder->index_bits);
        require(in, index < decoder->component_count, "a part is of an unknown component");
        if (!require(in, index >= least, "the parts of a record are out of order")) {
            return;
        }
        cell *target = reach_cell(in, &decoder->memory, link, index);
        if (target == NULL) {
            return;
        }
        read_part(in, decoder, target, allowed);
        link = &target->next;
        least = index + 1;
    }
}

/* These two return the entity that a record is about, touched, or NULL if `in` fails. */

static entry *begin_update(reader *in, orr_decoder *decoder, uint32_t place)
{
    entry *entity = entry_in_place(decoder, place);
    if (!require(in, entity != NULL, "it updates a place that is empty")) {
        return NULL;
    }
    touch(decoder, entity);
    return entity;
}

static entry *begin_enter(reader *in, orr_decoder *decoder, uint32_t place)
{
    const uint64_t id = read_id(in);
    if (!require(in, id != 0, "entity 0 enters")) {
        return NULL;
    }
    entry *entity = entry_with_id(decoder, id);
    if (entity == NULL) {
        entity = (entry *)allocate(&decoder->memory, sizeof *entity, in);
        if (entity == NULL) {
            return NULL;
        }
        entity->by_id.key = id;
        entity->by_place.key = entity->place_before = NOWHERE;
        tree_insert(&decoder->by_id, &entity->by_id);
    }
    evict(decoder, entity);
    move_to(decoder, entity, place);
    return entity;
}

static void read_record(reader *in, orr_decoder *decoder, uint32_t place)
{
    const uint32_t choice = read_choice(in);
    entry *occupant = choice != UPDATE ? entry_in_place(decoder, place) : NULL;
    if (occupant != NULL) {
        evict(decoder, occupant);
    }
    if (choice == LEAVE) {
        return;
    }
    entry *entity =
        choice == ENTER ? begin_enter(in, decoder, place) : begin_update(in, decoder, place);
    if (entity != NULL && require(in, !entity->has_record, "it has two records for one entity")) {
        entity->has_record = true;
        read_parts(in, decoder, entity, choice == ENTER ? IN_ENTER : IN_UPDATE);
    }
}

static void read_records(reader *in, orr_decoder *decoder)
{
    uint32_t least = 0;
    for (uint64_t left = read_bits(in, 16); left > 0 && is_sound(in); left--) {
        const uint32_t place = read_place(in, least);
        read_record(in, decoder, place);
        least = place + 1;
    }
    read_padding(in);
}

/* Large values. A piece's bytes go into its transfer at once, but are marked as there only when the
 * packet is applied. So a refused piece leaves nothing that counts. */

typedef struct piece {
    transfer *lane; /* NULL if the packet has no piece that matters. */
    transfer next;  /* What the lane will hold. Its bytes are the lane's, unless it is a new one. */
    uint32_t offset, size;
} piece;

static size_t transfer_bytes(const transfer *of)
{
    return (size_t)of->size + (of->size + 7) / 8;
}

static void release_transfer(heap *memory, transfer *of)
{
    release(memory, of->bytes, transfer_bytes(of));
    of->bytes = NULL;
}

static void read_transfer(reader *in, orr_decoder *decoder, const transfer *whole)
{
    reader inner = start_reading(whole->bytes, whole->size);
    const uint32_t place = read_place(&inner, 0);
    require(&inner, read_choice(&inner) == UPDATE, "a transfer is not an update");
    entry *entity = begin_update(&inner, decoder, place);
    if (entity != NULL) {
        read_parts(&inner, decoder, entity, IN_TRANSFER);
    }
    read_padding(&inner);
    require(&inner, inner.at == inner.end, "bytes follow a transfer's record");
    fail(in, inner.status, inner.problem);
    in->component = inner.component;
}

static void copy_piece(reader *in, piece *got)
{
    transfer *next = &got->next;
    const uint8_t *marks = next->bytes + next->size;
    for (uint32_t at = got->offset; at < got->offset + got->size; at++) {
        const uint8_t byte = (uint8_t)read_bits(in, 8);
        if ((marks[at / 8] >> at % 8 & 1) != 0) {
            require(in, next->bytes[at] == byte, "two pieces disagree on a transfer's bytes");
        } else {
            next->bytes[at] = byte;
            next->missing--;
        }
    }
}

static void read_piece(reader *in, orr_decoder *decoder, piece *got)
{
    const uint64_t lane = read_bits(in, 8);
    const uint64_t serial = read_number(in);
    require(in, lane < LANES && serial > 0, "a piece has a bad lane or serial number");
    const uint32_t size = read_between(in, 1, MAX_TRANSFER, "a transfer is empty or too large");
    const char *outside = "a piece is empty or outside its transfer";
    got->offset = read_between(in, 0, size, outside);
    got->size = (uint32_t)((in->end - in->at) / 8);
    if (!require(in, got->size > 0 && got->size <= size - got->offset, outside)) {
        return;
    }
    got->next = decoder->lanes[lane];
    if (serial > got->next.serial) {
        got->next.serial = serial;
        got->next.size = got->next.missing = size;
        got->next.bytes = (uint8_t *)allocate(&decoder->memory, transfer_bytes(&got->next), in);
    }
    if (serial < got->next.serial || got->next.bytes == NULL ||
        !require(in, size == got->next.size, "two pieces disagree on a transfer's size")) {
        return;
    }
    got->lane = &decoder->lanes[lane];
    copy_piece(in, got);
    if (got->next.missing == 0 && is_sound(in)) {
        read_transfer(in, decoder, &got->next);
    }
}

static void keep_piece(heap *memory, const piece *got)
{
    transfer *lane = got->lane;
    if (lane == NULL) {
        return;
    }
    if (lane->bytes != got->next.bytes) {
        release_transfer(memory, lane);
    }
    *lane = got->next;
    for (uint32_t at = got->offset; at < got->offset + got->size; at++) {
        lane->bytes[lane->size + at / 8] |= (uint8_t)(1u << at % 8);
    }
    if (lane->missing == 0) {
        release_transfer(memory, lane);
    }
}

static void drop_piece(heap *memory, piece *got)
{
    if (got->lane != NULL && got->lane->bytes != got->next.bytes) {
        release_transfer(memory, &got->next);
    }
}

/* Changes */

/* ORR_DECODER_ADDED, REMOVED or CHANGED, or 0. */
static uint32_t change_of(const orr_decoder *decoder, const cell *at)
{
    if (at->before.is_present != at->after.is_present) {
        return at->after.is_present ? ORR_DECODER_ADDED : ORR_DECODER_REMOVED;
    }
    const bool is_same = at->before.count == at->after.count &&
                         (at->before.items == at->after.items ||
                          memcmp(items_of(at->before), items_of(at->after),
                                 bytes_of(&decoder->components[at->index], at->after.count)) == 0);
    return is_same ? 0 : (uint32_t)ORR_DECODER_CHANGED;
}

/* With no `items`, it only counts. */
typedef struct change_list {
    orr_decoder_change *items;
    size_t count;
} change_list;

static void add_change(change_list *list, const entry *entity, uint32_t kind, const cell *at)
{
    if (list->items != NULL) {
        const value before = at != NULL ? at->before : absent();
        const value after = at != NULL ? at->after : absent();
        const orr_decoder_change change = {entity->by_id.key,
                                           kind,
                                           at != NULL ? at->index + 1 : 0,
                                           items_of(before),
                                           items_of(after),
                                           before.count,
                                           after.count};
        list->items[list->count] = change;
    }
    list->count++;
}

static void add_changes(const orr_decoder *decoder, change_list *list, bool of_those_in_copy)
{
    for (entry *entity = decoder->first_touched; entity != NULL; entity = entity->next_touched) {
        if (is_in_copy(entity) != of_those_in_copy) {
            continue;
        }
        if (!was_in_copy(entity)) {
            add_change(list, entity, ORR_DECODER_ENTERED, NULL);
        }
        for (const cell *at = entity->cells; at != NULL; at = at->next) {
            const uint32_t kind = change_of(decoder, at);
            if (kind != 0) {
                add_change(list, entity, kind, at);
            }
        }
        if (!is_in_copy(entity)) {
            add_change(list, entity, ORR_DECODER_LEFT, NULL);
        }
    }
}

static change_list list_changes(const orr_decoder *decoder, orr_decoder_change *items)
{
    change_list list = {items, 0};
    add_changes(decoder, &list, false);
    add_changes(decoder, &list, true);
    return list;
}

static void make_changes(reader *in, orr_decoder *decoder)
{
    const size_t count = list_changes(decoder, NULL).count;
    decoder->changes =
        (orr_decoder_change *)allocate(&decoder->memory, count * sizeof *decoder->changes, in);
    if (decoder->changes != NULL) {
        decoder->change_count = list_changes(decoder, decoder->changes).count;
    }
}

static void reserve_ids(reader *in, orr_decoder *decoder)
{
    size_t needed = decoder->id_count;
    for (size_t at = 0; at < decoder->change_count; at++) {
        needed += decoder->changes[at].kind == ORR_DECODER_ENTERED ? 1 : 0;
        needed -= decoder->changes[at].kind == ORR_DECODER_LEFT ? 1 : 0;
    }
    if (needed <= decoder->id_capacity) {
        return;
    }
    const size_t capacity = needed + needed / 2;
    orr_decoder_entity *ids =
        (orr_decoder_entity *)allocate(&decoder->memory, capacity * sizeof *ids, in);
    if (ids == NULL) {
        return;
    }
    if (decoder->id_count > 0) {
        memcpy(ids, decoder->ids, decoder->id_count * sizeof *ids);
    }
    release(&decoder->memory, decoder->ids, decoder->id_capacity * sizeof *ids);
    decoder->ids = ids;
    decoder->id_capacity = capacity;
}

/* Those that left come first in the changes, so there is room for those that entered. */
static void update_ids(orr_decoder *decoder)
{
    for (size_t at = 0; at < decoder->change_count; at++) {
        const orr_decoder_change *change = &decoder->changes[at];
        if (change->kind == ORR_DECODER_ENTERED) {
            entry_with_id(decoder, change->entity)->position = (uint32_t)decoder->id_count;
            decoder->ids[decoder->id_count++] = change->entity;
        } else if (change->kind == ORR_DECODER_LEFT) {
            const uint32_t position = entry_with_id(decoder, change->entity)->position;
            decoder->ids[position] = decoder->ids[--decoder->id_count];
            entry_with_id(decoder, decoder->ids[position])->position = position;
        }
    }
}

/* Packets */

typedef struct packet_head {
    uint32_t schema_hash, session;
    uint64_t tick;
} packet_head;

static packet_head read_head(reader *in)
{
    packet_head head;
    require(in, in->end / 8 <= MAX_PACKET, "it has more than 65,535 bytes");
    open_message(in, 'P');
    head.schema_hash = (uint32_t)read_bits(in, 32);
    head.session = (uint32_t)read_bits(in, 32);
    head.tick = read_number(in);
    require(in, head.session != 0 && head.tick != 0, "its session or its tick is 0");
    return head;
}

static orr_decoder_status admit(orr_decoder *decoder, packet_head head, orr_decoder_error *error)
{
    if (head.schema_hash != decoder->schema_hash) {
        decoder->mismatched_session = head.session;
        return REPORT(error, ORR_DECODER_SCHEMA,
                      "the packet has schema hash %08lx, but the decoder has %08lx: make a new "
                      "decoder from the server's description",
                      (unsigned long)head.schema_hash, (unsigned long)decoder->schema_hash);
    }
    if (decoder->session != 0 && head.session != decoder->session) {
        return REPORT(error, ORR_DECODER_FOREIGN,
                      "the packet is of session %lu, but the decoder is of session %lu",
                      (unsigned long)head.session, (unsigned long)decoder->session);
    }
    if (head.tick <= decoder->tick) {
        return REPORT(error, ORR_DECODER_IGNORED,
                      "the packet is of tick %llu, and the copy is at tick %llu already",
                      (unsigned long long)head.tick, (unsigned long long)decoder->tick);
    }
    return ORR_DECODER_OK;
}

static void advance_to(orr_decoder *decoder, uint64_t tick)
{
    const uint64_t step = tick - decoder->tick;
    if (decoder->tick == 0 || step > 64) {
        decoder->earlier_ticks = 0;
    } else {
        decoder->earlier_ticks = (decoder->earlier_ticks << 1 | 1) << (step - 1);
    }
    decoder->tick = tick;
}

orr_decoder_status orr_decoder_apply(orr_decoder *decoder, const void *packet, size_t size,
                                     orr_decoder_error *error)
{
    if (decoder == NULL) {
        return report_null(error, "the decoder");
    }
    settle(decoder);
    decoder->mismatched_session = 0;
    if (packet == NULL && size > 0) {
        return report_null(error, "the packet");
    }
    reader in = start_reading(packet, size);
    const packet_head head = read_head(&in);
    const orr_decoder_status admitted =
        is_sound(&in) ? admit(decoder, head, error)
                      : report_failure(&in, "packet", &decoder->memory, error);
    if (admitted != ORR_DECODER_OK) {
        return admitted;
    }

    piece got;
    memset(&got, 0, sizeof got);
    read_records(&in, decoder);
    if (in.at < in.end && is_sound(&in)) {
        read_piece(&in, decoder, &got);
    }
    make_changes(&in, decoder);
    reserve_ids(&in, decoder);
    if (!is_sound(&in)) {
        drop_piece(&decoder->memory, &got);
        roll_back(decoder);
        return report_failure(&in, "packet", &decoder->memory, error);
    }

    /* Nothing can fail from here. */
    keep_piece(&decoder->memory, &got);
    update_ids(decoder);
    advance_to(decoder, head.tick);
    decoder->session = head.session;
    return ORR_DECODER_OK;
}

static uint8_t *write_bytes(uint8_t *out, uint64_t number, uint32_t count)
{
    for (; count > 0; count--, number >>= 8) {
        *out++ = (uint8_t)number;
    }
    return out;
}

static uint8_t *write_number(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7) {
        *out++ = (uint8_t)(number | 0x80);
    }
    return write_bytes(out, number, 1);
}

size_t orr_decoder_acknowledge(const orr_decoder *decoder,
                               uint8_t bytes[ORR_DECODER_MAX_ACKNOWLEDGEMENT])
{
    const bool is_mismatch = decoder != NULL && decoder->mismatched_session != 0;
    if (bytes == NULL || (!is_mismatch && orr_decoder_tick(decoder) == 0)) {
        return 0;
    }
    uint8_t *out = write_bytes(bytes, 'A', 1);
    out = write_bytes(out, VERSION, 1);
    out = write_bytes(out, decoder->schema_hash, 4);
    out = write_bytes(out, is_mismatch ? decoder->mismatched_session : decoder->session, 4);
    out = write_number(out, is_mismatch ? 0 : decoder->tick);
    out = write_bytes(out, is_mismatch ? 0 : decoder->earlier_ticks, 8);
    out = write_bytes(out, crc32c(bytes, (size_t)(out - bytes)), CHECK_BYTES);
    return (size_t)(out - bytes);
}

/* Making and ending a decoder */

/* Takes options of an earlier or a later release. */
static orr_decoder_status take_options(const orr_decoder_options *given, orr_decoder_options *taken,
                                       orr_decoder_error *error)
{
    memset(taken, 0, sizeof *taken);
    if (given != NULL) {
        const size_t size = given->struct_size;
        if (size < sizeof given->struct_size) {
            return REPORT(error, ORR_DECODER_INVALID,
                          "the options have no struct_size: use ORR_DECODER_INIT()");
        }
        for (size_t at = sizeof *taken; at < size; at++) {
            if (((const uint8_t *)given)[at] != 0) {
                return REPORT(error, ORR_DECODER_UNSUPPORTED,
                              "an option of a later release is set");
            }
        }
        memcpy(taken, given, size < sizeof *taken ? size : sizeof *taken);
    }
    if ((taken->allocate == NULL) != (taken->release == NULL)) {
        return REPORT(error, ORR_DECODER_INVALID, "give both allocate and release, or neither");
    }
    if (taken->allocate == NULL) {
        taken->allocate = allocate_with_malloc;
        taken->release = release_with_free;
    }
    if (taken->max_bytes == 0) {
        taken->max_bytes = DEFAULT_MAX_BYTES;
    }
    return ORR_DECODER_OK;
}

orr_decoder_status orr_decoder_create(const void *description, size_t size,
                                      const orr_decoder_options *options, orr_decoder **decoder,
                                      orr_decoder_error *error)
{
    if (decoder != NULL) {
        *decoder = NULL;
    }
    if (decoder == NULL || (description == NULL && size > 0)) {
        return report_null(error, "the description and the place for the decoder");
    }
    orr_decoder_options taken;
    const orr_decoder_status status = take_options(options, &taken, error);
    if (status != ORR_DECODER_OK) {
        return status;
    }
    heap memory = {taken.allocate, taken.release, taken.allocator_context, 0, 0, taken.max_bytes};
    reader in = start_reading(description, size);
    const uint32_t schema_hash = open_message(&in, 'S');
    orr_decoder *made = (orr_decoder *)allocate(&memory, sizeof *made, &in);
    if (made != NULL) {
        made->memory = memory;
        made->schema_hash = schema_hash;
        made->session = taken.session;
        read_description(&in, made);
    }
    if (!is_sound(&in)) {
        report_failure(&in, "description", &memory, error); /* While its names are there. */
        orr_decoder_destroy(made);
        return in.status;
    }
    *decoder = made;
    return ORR_DECODER_OK;
}

void orr_decoder_destroy(orr_decoder *decoder)
{
    if (decoder == NULL) {
        return;
    }
    for (size_t at = 0; at < decoder->id_count; at++) {
        evict(decoder, entry_with_id(decoder, decoder->ids[at]));
    }
    settle(decoder);
    heap memory = decoder->memory;
    for (uint32_t at = 0; at < LANES; at++) {
        release_transfer(&memory, &decoder->lanes[at]);
    }
    for (uint32_t at = 0; at < decoder->component_count; at++) {
        const component_layout *component = &decoder->components[at];
        release(&memory, component->fields, component->field_count * sizeof(field_layout));
    }
    release(&memory, decoder->components, decoder->component_count * sizeof(component_layout));
    release(&memory, decoder->ids, decoder->id_capacity * sizeof *decoder->ids);
    release(&memory, decoder, sizeof *decoder);
}

/* Reading the copy */

uint64_t orr_decoder_tick(const orr_decoder *decoder)
{
    return decoder != NULL ? decoder->tick : 0;
}

static void give_count(size_t *out, size_t count)
{
    if (out != NULL) {
        *out = count;
    }
}

const orr_decoder_change *orr_decoder_changes(const orr_decoder *decoder, size_t *count)
{
    give_count(count, decoder != NULL ? decoder->change_count : 0);
    return decoder != NULL ? decoder->changes : NULL;
}

const orr_decoder_entity *orr_decoder_entities(const orr_decoder *decoder, size_t *count)
{
    give_count(count, decoder != NULL ? decoder->id_count : 0);
    return decoder != NULL ? decoder->ids : NULL;
}

bool orr_decoder_contains(const orr_decoder *decoder, orr_decoder_entity entity)
{
    const entry *found = decoder != NULL ? entry_with_id(decoder, entity) : NULL;
    return found != NULL && is_in_copy(found);
}

uint64_t orr_decoder_tick_of(const orr_decoder *decoder, orr_decoder_entity entity)
{
    const entry *found = decoder != NULL ? entry_with_id(decoder, entity) : NULL;
    return found == NULL || !is_in_copy(found) ? 0
           : found->has_record                 ? decoder->tick
                                               : found->tick;
}

static value find_value(const orr_decoder *decoder, orr_decoder_entity entity,
                        orr_decoder_component component)
{
    const entry *found = decoder != NULL ? entry_with_id(decoder, entity) : NULL;
    for (const cell *at = found != NULL ? found->cells : NULL; at != NULL; at = at->next) {
        if (at->index + 1 == component) {
            return at->after;
        }
    }
    return absent();
}

bool orr_decoder_has(const orr_decoder *decoder, orr_decoder_entity entity,
                     orr_decoder_component component)
{
    return find_value(decoder, entity, component).is_present;
}

const void *orr_decoder_get(const orr_decoder *decoder, orr_decoder_entity entity,
                            orr_decoder_component component)
{
    const value found = find_value(decoder, entity, component);
    return found.is_present && decoder->components[component - 1].list == 0 ? items_of(found)
                                                                            : NULL;
}

const void *orr_decoder_get_list(const orr_decoder *decoder, orr_decoder_entity entity,
                                 orr_decoder_component component, size_t *count)
{
    const value found = find_value(decoder, entity, component);
    give_count(count, found.count);
    return items_of(found);
}

/* Reflection */

const char *orr_decoder_status_name(orr_decoder_status status)
{
    static const char names[][32] = {
        "ORR_DECODER_OK",        "ORR_DECODER_IGNORED",    "ORR_DECODER_INVALID",
        "ORR_DECODER_NO_MEMORY", "ORR_DECODER_LIMIT",      "ORR_DECODER_NOT_FOUND",
        "ORR_DECODER_CORRUPT",   "ORR_DECODER_FOREIGN",    "ORR_DECODER_NEWER_FORMAT",
        "ORR_DECODER_SCHEMA",    "ORR_DECODER_UNSUPPORTED"};
    return (size_t)status < sizeof names / sizeof names[0] ? names[status] : "an unknown status";
}

/* Fills in as much of the caller's struct as it has, and zeroes any more. */
static orr_decoder_status give_struct(void *out, const void *known, size_t known_size,
                                      orr_decoder_error *error)
{
    uint32_t size = 0;
    if (out != NULL) {
        memcpy(&size, out, sizeof size);
    }
    if (size < sizeof size) {
        return REPORT(
            error, ORR_DECODER_INVALID,
            "the struct to fill in is NULL or has no struct_size: use ORR_DECODER_INIT()");
    }
    memset(out, 0, size);
    memcpy(out, known, size < known_size ? size : known_size);
    memcpy(out, &size, sizeof size);
    return ORR_DECODER_OK;
}

static int compare_with_name(const void *name, const void *component)
{
    return strcmp((const char *)name, ((const component_layout *)component)->name);
}

static orr_decoder_status find_by_name(const orr_decoder *decoder, const char *name, size_t size,
                                       bool is_list, orr_decoder_component *component,
                                       orr_decoder_error *error)
{
    if (decoder == NULL || name == NULL || component == NULL) {
        return report_null(error, "the decoder, the name and the place for the component");
    }
    const component_layout *found = (const component_layout *)bsearch(
        name, decoder->components, decoder->component_count, sizeof *found, compare_with_name);
    if (found == NULL) {
        return REPORT(error, ORR_DECODER_NOT_FOUND, "the server sends no component named %s", name);
    }
    if ((found->list != 0) != is_list) {
        return REPORT(error, ORR_DECODER_SCHEMA, "%s is %s", found->name,
                      is_list ? "not a list: use orr_decoder_find_component()"
                              : "a list: use orr_decoder_find_list()");
    }
    if (found->size != size) {
        return REPORT(error, ORR_DECODER_SCHEMA, "%s has %lu bytes on the server, but %llu here",
                      name, (unsigned long)found->size, (unsigned long long)size);
    }
    *component = (orr_decoder_component)(found - decoder->components) + 1;
    return ORR_DECODER_OK;
}

orr_decoder_status orr_decoder_find_component(const orr_decoder *decoder, const char *name,
                                              size_t size, orr_decoder_component *component,
                                              orr_decoder_error *error)
{
    return find_by_name(decoder, name, size, false, component, error);
}

orr_decoder_status orr_decoder_find_list(const orr_decoder *decoder, const char *name,
                                         size_t item_size, orr_decoder_component *component,
                                         orr_decoder_error *error)
{
    return find_by_name(decoder, name, item_size, true, component, error);
}

static orr_decoder_status check_component(const orr_decoder *decoder,
                                          orr_decoder_component component, orr_decoder_error *error)
{
    if (decoder == NULL) {
        return report_null(error, "the decoder");
    }
    if (component == 0 || component > decoder->component_count) {
        return REPORT(error, ORR_DECODER_NOT_FOUND, "there is no component %lu",
                      (unsigned long)component);
    }
    return ORR_DECODER_OK;
}

orr_decoder_status orr_decoder_describe_component(const orr_decoder *decoder,
                                                  orr_decoder_component component,
                                                  orr_decoder_component_info *info,
                                                  orr_decoder_error *error)
{
    const orr_decoder_status status = check_component(decoder, component, error);
    if (status != ORR_DECODER_OK) {
        return status;
    }
    const component_layout *layout = &decoder->components[component - 1];
    const orr_decoder_component_info known = {
        0, layout->size, layout->name, layout->list, layout->list_max, layout->field_count, 0};
    return give_struct(info, &known, sizeof known, error);
}

orr_decoder_status orr_decoder_describe_field(const orr_decoder *decoder,
                                              orr_decoder_component component, size_t position,
                                              orr_decoder_field_info *info,
                                              orr_decoder_error *error)
{
    const orr_decoder_status status = check_component(decoder, component, error);
    if (status != ORR_DECODER_OK) {
        return status;
    }
    const component_layout *layout = &decoder->components[component - 1];
    if (position >= layout->field_count) {
        return REPORT(error, ORR_DECODER_NOT_FOUND, "the server sends only %lu fields of %s",
                      (unsigned long)layout->field_count, layout->name);
    }
    const field_layout *field = &layout->fields[position];
    const uint32_t size = field->scalars * field->scalar_size;
    const orr_decoder_field_info known = {0,    field->type,   field->name,    field->offset,
                                          size, field->scalar, field->scalars, field->step};
    return give_struct(info, &known, sizeof known, error);
}

orr_decoder_status orr_decoder_find_field(const orr_decoder *decoder,
                                          orr_decoder_component component, const char *name,
                                          size_t size, orr_decoder_field_info *info,
                                          orr_decoder_error *error)
{
    const orr_decoder_status status =
        name != NULL ? check_component(decoder, component, error) : report_null(error, "the name");
    if (status != ORR_DECODER_OK) {
        return status;
    }
    const component_layout *layout = &decoder->components[component - 1];
    for (uint32_t at = 0; at < layout->field_count; at++) {
        const field_layout *field = &layout->fields[at];
        if (strcmp(field->name, name) != 0) {
            continue;
        }
        const uint32_t its_size = field->scalars * field->scalar_size;
        if (its_size != size) {
            return REPORT(error, ORR_DECODER_SCHEMA,
                          "%s.%s has %lu bytes on the server, but %llu here", layout->name, name,
                          (unsigned long)its_size, (unsigned long long)size);
        }
        return orr_decoder_describe_field(decoder, component, at, info, error);
    }
    return REPORT(error, ORR_DECODER_NOT_FOUND, "the server sends no field named %s.%s",
                  layout->name, name);
}

orr_decoder_status orr_decoder_get_stats(const orr_decoder *decoder, orr_decoder_stats *stats,
                                         orr_decoder_error *error)
{
    if (decoder == NULL) {
        return report_null(error, "the decoder");
    }
    const orr_decoder_stats known = {0,
                                     decoder->schema_hash,
                                     decoder->session,
                                     decoder->component_count,
                                     decoder->memory.bytes,
                                     decoder->memory.peak_bytes};
    return give_struct(stats, &known, sizeof known, error);
}
