/* The client's end of Orrery's deltas: it keeps a copy of what the server lets the client see,
 * tells what each packet changed, and makes the acknowledgements.
 *
 * This file and orrery_decoder.c are all of it. Copy them into any build: they are C99 and also
 * C++, and need only the C library. docs/wire-format.md describes the bytes.
 *
 * Trust. Descriptions and packets may hold any bytes. The decoder never reads outside them, prints
 * or aborts, and never has more memory than `max_bytes`. A packet takes time in proportion to its
 * size and to the values that it touches.
 *
 * Statuses. A call that can fail returns a status, and on failure has changed nothing. It says why
 * in `error`, which may be NULL. Any such call may return ORR_DECODER_INVALID for a bad argument.
 * A call with no status takes a NULL decoder for an empty one.
 *
 * Threads. There is no global state. Any number of threads may make the calls that take a const
 * decoder, while none makes the others.
 *
 * Lifetimes. The decoder copies what it keeps. Names last as long as it does. Every other pointer
 * that it gives lasts until the next orr_decoder_apply().
 *
 * Structs. One that begins with `struct_size` may grow at its end in later releases, and zero
 * always means the default. Make one with ORR_DECODER_INIT(), also when the decoder fills it in.
 * Other structs never change. */
#ifndef ORRERY_DECODER_H
#define ORRERY_DECODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Define this first to export the functions from a shared library of your own. */
#ifndef ORR_DECODER_API
#ifdef __cplusplus
#define ORR_DECODER_API extern "C"
#else
#define ORR_DECODER_API extern
#endif
#endif

/* ORR_DECODER_INIT(orr_decoder_options, .session = 7) has its size set and the rest zero.
 * In C++ it takes members in their struct's order, and with a compiler other than gcc or clang it
 * needs C++20. */
#define ORR_DECODER_INIT(...) ORR_DECODER_INIT_(__VA_ARGS__, )

typedef enum orr_decoder_status {
    ORR_DECODER_OK = 0,
    ORR_DECODER_IGNORED = 1,      /* The packet is old or a repeat, which is no fault. */
    ORR_DECODER_INVALID = 2,      /* A bad argument. */
    ORR_DECODER_NO_MEMORY = 3,    /* The allocator refused. */
    ORR_DECODER_LIMIT = 4,        /* It would take more than `max_bytes`. */
    ORR_DECODER_NOT_FOUND = 5,    /* The server sends no such component or field. */
    ORR_DECODER_CORRUPT = 6,      /* The bytes are cut or damaged, or break the format's rules. */
    ORR_DECODER_FOREIGN = 7,      /* They are some other message, or another session's. */
    ORR_DECODER_NEWER_FORMAT = 8, /* They are of a later version of the format. */
    ORR_DECODER_SCHEMA = 9,       /* The server's description is not what the client expects. */
    ORR_DECODER_UNSUPPORTED = 10  /* An option of a later release is set. */
} orr_decoder_status;

/* Printable ASCII, ending with a NUL. It is written only with a status other than OK. */
typedef struct orr_decoder_error {
    char message[256];
} orr_decoder_error;

/* A status as its name, such as "ORR_DECODER_CORRUPT". The text is static. */
ORR_DECODER_API const char *orr_decoder_status_name(orr_decoder_status status);

typedef struct orr_decoder orr_decoder;

/* The server's id of an entity. 0 is none. */
typedef uint64_t orr_decoder_entity;

/* Components are numbered from 1 without gaps, and not as on the server. 0 is none. */
typedef uint32_t orr_decoder_component;

/* The tag that an entity has while it is disabled. */
#define ORR_DECODER_DISABLED 1

/* Making a decoder. */

/* Returns memory that is aligned as malloc()'s is, or NULL. Neither may call the decoder. */
typedef void *orr_decoder_allocate_fn(void *context, size_t size);
typedef void orr_decoder_release_fn(void *context, void *memory, size_t size);

typedef struct orr_decoder_options {
    uint32_t struct_size;
    /* Packets of any other session are refused. Default: that of the first one that is applied. */
    uint32_t session;
    /* For everything: the description, the copy, large values that are half there, and one packet's
     * changes with the values that they replace. Default 64 MiB. */
    uint64_t max_bytes;
    orr_decoder_allocate_fn *allocate; /* Both or neither. Default: malloc() and free(). */
    orr_decoder_release_fn *release;
    void *allocator_context;
} orr_decoder_options;

/* Makes a decoder with an empty copy, from the bytes of the server's orr_describe_wire(). `options`
 * may be NULL. A decoder is for one orr_client: make a new one to reconnect.
 * Statuses: CORRUPT, FOREIGN, NEWER_FORMAT, LIMIT, NO_MEMORY, UNSUPPORTED. */
ORR_DECODER_API orr_decoder_status orr_decoder_create(const void *description, size_t size,
                                                      const orr_decoder_options *options,
                                                      orr_decoder **decoder,
                                                      orr_decoder_error *error);

/* NULL is harmless. */
ORR_DECODER_API void orr_decoder_destroy(orr_decoder *decoder);

/* Finding components. */

/* Finds a single value whose struct has `size` bytes, or with 0 a tag. Every value that the decoder
 * gives for it is then safe to read as that struct. Statuses: NOT_FOUND; SCHEMA if it has another
 * size or is a list. */
ORR_DECODER_API orr_decoder_status orr_decoder_find_component(const orr_decoder *decoder,
                                                              const char *name, size_t size,
                                                              orr_decoder_component *component,
                                                              orr_decoder_error *error);

/* Likewise for a list. An item of bytes or text has 1 byte. */
ORR_DECODER_API orr_decoder_status orr_decoder_find_list(const orr_decoder *decoder,
                                                         const char *name, size_t item_size,
                                                         orr_decoder_component *component,
                                                         orr_decoder_error *error);

/* Packets. */

/* Applies all of a packet, or none of it. With any status but OK the copy is as it was, there are
 * no changes, and the decoder goes on: the server sends again what is not acknowledged. Statuses:
 * IGNORED, CORRUPT, FOREIGN, NEWER_FORMAT, LIMIT, NO_MEMORY; SCHEMA if the packet was made under
 * another description. */
ORR_DECODER_API orr_decoder_status orr_decoder_apply(orr_decoder *decoder, const void *packet,
                                                     size_t size, orr_decoder_error *error);

#define ORR_DECODER_MAX_ACKNOWLEDGEMENT 64 /* Bytes. */

/* Writes what to give the server's orr_client_acknowledge(), and returns its size. Send one after
 * each packet, or with each message of your own. If the last packet was refused with SCHEMA, it
 * tells the server so. Otherwise it returns 0 until a packet has been applied. */
ORR_DECODER_API size_t orr_decoder_acknowledge(const orr_decoder *decoder,
                                               uint8_t bytes[ORR_DECODER_MAX_ACKNOWLEDGEMENT]);

/* The server's tick in the last packet that was applied, or 0. */
ORR_DECODER_API uint64_t orr_decoder_tick(const orr_decoder *decoder);

enum {
    ORR_DECODER_ENTERED = 1, /* An ADDED follows for each of the entity's components. */
    ORR_DECODER_LEFT = 2,    /* It follows a REMOVED for each of them. */
    ORR_DECODER_ADDED = 3,
    ORR_DECODER_REMOVED = 4,
    ORR_DECODER_CHANGED = 5
};

typedef struct orr_decoder_change {
    orr_decoder_entity entity;
    uint32_t kind;                   /* ORR_DECODER_ENTERED to ORR_DECODER_CHANGED */
    orr_decoder_component component; /* 0 for ENTERED and LEFT. */
    const void *before;              /* For REMOVED and CHANGED, and otherwise NULL. */
    const void *after;               /* For ADDED and CHANGED, and otherwise NULL. */
    uint32_t before_count;           /* A list's items. 1 for any other value that is there. */
    uint32_t after_count;
} orr_decoder_change;

/* How the last orr_decoder_apply() made the copy differ, so a value that is sent again with the
 * same bytes gives nothing. The entities that left come first. Each entity's changes are together,
 * in the order of its components. */
ORR_DECODER_API const orr_decoder_change *orr_decoder_changes(const orr_decoder *decoder,
                                                              size_t *count);

/* Reading the copy. Values are aligned, and laid out as the server's structs are. Padding, and
 * fields that this client is not sent, are zero. */

/* Every entity of the copy, disabled or not, in no particular order. */
ORR_DECODER_API const orr_decoder_entity *orr_decoder_entities(const orr_decoder *decoder,
                                                               size_t *count);

ORR_DECODER_API bool orr_decoder_contains(const orr_decoder *decoder, orr_decoder_entity entity);

/* The tick of the last packet that updated or entered an entity, or 0 if the copy lacks it. It is
 * behind orr_decoder_tick() if the entity has been still, or its news was lost or put off. */
ORR_DECODER_API uint64_t orr_decoder_tick_of(const orr_decoder *decoder, orr_decoder_entity entity);

/* Whether the copy has the entity with the component, which may be of any kind. */
ORR_DECODER_API bool orr_decoder_has(const orr_decoder *decoder, orr_decoder_entity entity,
                                     orr_decoder_component component);

/* A single value, or NULL if the copy lacks it or the component is a list. A string that fills its
 * field has no NUL. */
ORR_DECODER_API const void *orr_decoder_get(const orr_decoder *decoder, orr_decoder_entity entity,
                                            orr_decoder_component component);

/* A list's items, or NULL and a count of 0 if the copy lacks it. An empty list is not NULL. Text is
 * followed by a NUL, here and in changes. Any other component reads as a list of one. */
ORR_DECODER_API const void *orr_decoder_get_list(const orr_decoder *decoder,
                                                 orr_decoder_entity entity,
                                                 orr_decoder_component component, size_t *count);

/* Reflection, for tools and for clients that have no structs. */

enum { ORR_DECODER_LIST_RECORDS = 1, ORR_DECODER_LIST_BYTES = 2, ORR_DECODER_LIST_TEXT = 3 };

typedef struct orr_decoder_component_info {
    uint32_t struct_size;
    uint32_t size; /* Of the struct, or of one item. 0 for a tag. */
    const char *name;
    uint32_t list; /* ORR_DECODER_LIST_*, or 0. */
    uint32_t list_max;
    uint32_t field_count; /* Those that nobody is sent are left out. */
    uint32_t reserved;
} orr_decoder_component_info;

/* Statuses: NOT_FOUND past the last. */
ORR_DECODER_API orr_decoder_status orr_decoder_describe_component(const orr_decoder *decoder,
                                                                  orr_decoder_component component,
                                                                  orr_decoder_component_info *info,
                                                                  orr_decoder_error *error);

enum {
    ORR_DECODER_BOOL = 1,
    ORR_DECODER_I8 = 2,
    ORR_DECODER_I16 = 3,
    ORR_DECODER_I32 = 4,
    ORR_DECODER_I64 = 5,
    ORR_DECODER_U8 = 6,
    ORR_DECODER_U16 = 7,
    ORR_DECODER_U32 = 8,
    ORR_DECODER_U64 = 9,
    ORR_DECODER_F32 = 10,
    ORR_DECODER_F64 = 11,
    ORR_DECODER_STRING = 12,
    ORR_DECODER_ENTITY = 13
};

typedef struct orr_decoder_field_info {
    uint32_t struct_size;
    uint32_t type; /* As numbered in orrery/schema.h. */
    const char *name;
    uint32_t offset;
    uint32_t size;    /* Of the whole field. */
    uint32_t scalar;  /* ORR_DECODER_BOOL to ORR_DECODER_ENTITY: F32 for a vec3f. */
    uint32_t scalars; /* How many: 3 for a vec3f, and 12 for an array of four. */
    double step;      /* What the server rounds it to, or 0 if it is exact. */
} orr_decoder_field_info;

/* Describes a field by its position, from 0. Statuses: NOT_FOUND past the last. */
ORR_DECODER_API orr_decoder_status orr_decoder_describe_field(const orr_decoder *decoder,
                                                              orr_decoder_component component,
                                                              size_t position,
                                                              orr_decoder_field_info *info,
                                                              orr_decoder_error *error);

/* Describes a field of `size` bytes by its name. Statuses: NOT_FOUND; SCHEMA for another size. */
ORR_DECODER_API orr_decoder_status orr_decoder_find_field(const orr_decoder *decoder,
                                                          orr_decoder_component component,
                                                          const char *name, size_t size,
                                                          orr_decoder_field_info *info,
                                                          orr_decoder_error *error);

typedef struct orr_decoder_stats {
    uint32_t struct_size;
    uint32_t schema_hash;
    uint32_t session; /* 0 while it is not known. */
    uint32_t components;
    uint64_t bytes; /* What counts against `max_bytes` now. */
    uint64_t peak_bytes;
} orr_decoder_stats;

ORR_DECODER_API orr_decoder_status orr_decoder_get_stats(const orr_decoder *decoder,
                                                         orr_decoder_stats *stats,
                                                         orr_decoder_error *error);

/* The pragmas keep C++ from warning of the members that are left as zero. That for gcc holds to the
 * end of the file, so this comes last. */
#if !defined(__cplusplus)
#define ORR_DECODER_INIT_(type, ...) ((type){.struct_size = sizeof(type), __VA_ARGS__})
#elif defined(__clang__)
// clang-format off
#define ORR_DECODER_INIT_(type, ...)                                                               \
    (_Pragma("clang diagnostic push")                                                              \
     _Pragma("clang diagnostic ignored \"-Wmissing-field-initializers\"")                          \
     __extension__ type{.struct_size = sizeof(type), __VA_ARGS__}                                  \
     _Pragma("clang diagnostic pop"))
// clang-format on
#elif defined(__GNUC__)
#pragma GCC system_header
#define ORR_DECODER_INIT_(type, ...)                                                               \
    (__extension__ static_cast<type>(type{.struct_size = sizeof(type), __VA_ARGS__}))
#else
#define ORR_DECODER_INIT_(type, ...) (type{.struct_size = sizeof(type), __VA_ARGS__})
#endif

#endif
