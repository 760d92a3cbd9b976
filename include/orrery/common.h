/* Statuses, handles and the conventions that every other header follows.
 *
 * Statuses. A call that can fail returns an orr_status, and on failure has changed nothing unless
 * its comment says otherwise. Any such call may return ORR_INVALID for a bad argument and
 * ORR_NO_MEMORY; each comment lists the statuses beyond those two.
 *
 * Threads. Each comment gives one of these rules:
 *   any        any thread, at any time between orr_open() and orr_close();
 *   owner      any thread, but one at a time for the handle that is passed;
 *   exclusive  any thread. The call waits until no iteration is open, and so returns ORR_ITERATING
 *              from a chunk system or a thread that has an iteration open.
 *
 * Lifetimes. The library copies what it keeps: a pointer that is passed in need only last for the
 * call, except callbacks and their contexts.
 *
 * Misuse. A handle that has ended gives ORR_INVALID, or nothing from a call with no status. So does
 * a call that a callback is not allowed to make, where it would wait for its own thread. Only a
 * database that is closed, with all that it had, cannot be noticed.
 *
 * Structs. One that begins with `struct_size` may grow at its end in later releases, and zero
 * always means the default. Make one with ORR_INIT(), also when the library fills it in. In an
 * array of them the first element's `struct_size` is the stride. Other structs never change. */
#ifndef ORRERY_COMMON_H
#define ORRERY_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ORR_VERSION_MAJOR 2
#define ORR_VERSION_MINOR 0
#define ORR_VERSION_PATCH 0

/* A name that ends in an underscore is a part of another macro, and may change. */
#define ORR_UNWRAP_(...) __VA_ARGS__
#ifdef __cplusplus
#include <orrery/cpp/macros.h>
#define ORR_API extern "C" __attribute__((visibility("default")))
#else
#define ORR_API __attribute__((visibility("default")))
#define ORR_CAST_(type, value) ((type)value) /* NOLINT(bugprone-macro-parentheses) */
#define ORR_FLOAT_(value) (value)
#define ORR_VALUE_(type, ...) ((type){__VA_ARGS__})
#define ORR_BRACES_(type, ...)                                                                     \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define ORR_MEMBER_SIZE_(owner, member) sizeof(((owner *)0)->member)
#define ORR_NAMES_(...)                                                                            \
    (const char *const[])                                                                          \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define ORR_NAME_COUNT_(...) sizeof(ORR_NAMES_(__VA_ARGS__)) / sizeof(const char *)
#define ORR_RECORD_(own, ...) ORR_INITIALIZER_(orr_component_desc, ORR_UNWRAP_ own, __VA_ARGS__)
#endif

/* ORR_INIT(orr_options, .workers = 4) is an orr_options with its size set and the rest zero.
 * ORR_INITIALIZER() is the same for a static variable, or an element of a static array.
 *
 * In C++, these and the other macros take members in their struct's order, and what ORR_INIT()
 * makes has no address until it is put in a variable. */
#define ORR_INIT(...) ORR_INIT_(__VA_ARGS__, )
#define ORR_INIT_(type, ...) ORR_VALUE_(type, .struct_size = sizeof(type), __VA_ARGS__)
#define ORR_INITIALIZER(...) ORR_INITIALIZER_(__VA_ARGS__, )
#define ORR_INITIALIZER_(type, ...) ORR_BRACES_(type, .struct_size = sizeof(type), __VA_ARGS__)

typedef enum orr_status {
    ORR_OK = 0,
    ORR_INVALID = 1,       /* A bad argument or value. */
    ORR_NO_MEMORY = 2,     /* The allocator refused. */
    ORR_NOT_FOUND = 3,     /* No such name, id or folder. */
    ORR_NO_ENTITY = 4,     /* The entity is not alive. */
    ORR_EXISTS = 5,        /* The component, name or folder is there already. */
    ORR_CONFLICT = 6,      /* Another transaction committed first. Run this one again. */
    ORR_TOO_OLD = 7,       /* The snapshot's old versions were dropped. Run it again. */
    ORR_DUPLICATE = 8,     /* Two entities would share a unique key. */
    ORR_CYCLE = 9,         /* Parent links or system constraints would form a cycle. */
    ORR_ITERATING = 10,    /* The call would wait for its own thread. Use a command buffer. */
    ORR_UNDECLARED = 11,   /* An iteration touched a component that its query does not name. */
    ORR_READ_ONLY = 12,    /* The database or the transaction cannot be written. */
    ORR_BUSY = 13,         /* Another process or an open handle is in the way. */
    ORR_OVERFLOW = 14,     /* The results do not fit the caller's memory. */
    ORR_LIMIT = 15,        /* Past a documented limit. */
    ORR_SCHEMA = 16,       /* A record disagrees with the one that is stored. */
    ORR_WOULD_LOSE = 17,   /* A migration would lose data and has no consent. */
    ORR_IO = 18,           /* The system refused a read, a write or a flush. */
    ORR_FULL = 19,         /* The disk is full, or `map_bytes` is reached. */
    ORR_CORRUPT = 20,      /* A file is damaged, or orr_check() found a problem. */
    ORR_NOT_DATABASE = 21, /* The folder holds something else. */
    ORR_NEWER_FORMAT = 22, /* The database was stored by a later release. */
    ORR_CANCELLED = 23,    /* A callback asked to stop. */
    ORR_UNSUPPORTED = 24,  /* This CPU or this release cannot do what was asked. */
    ORR_NO_COMPONENT = 25, /* The entity is alive, but lacks the component. */
    ORR_GONE = 26,         /* That tick, or that part of the log, is no longer kept. */
    ORR_DIVERGED = 27,     /* The position is in another history. Start again from a copy. */
    ORR_REFERENCED = 28,   /* A field whose on_destroy rule is `refuse` refers to the entity. */
    ORR_UNREACHABLE = 29,  /* PostgreSQL did not answer, or could not do its part. */
    ORR_DENIED = 30,       /* PostgreSQL refused the user, the password or a privilege. */
    ORR_LEASE_LOST = 31,   /* Another process has become the zone's writer. */
    ORR_TIMED_OUT = 32,    /* The time that the caller allowed has passed. */
    ORR_USER = 1024        /* From this to ORR_USER + 1023 are for the caller's own callbacks. */
} orr_status;

/* The top bit of an id is clear, and 0 is no entity. An id is never given out twice. */
typedef uint64_t orr_entity;
#define ORR_NONE ORR_CAST_(orr_entity, 0)

/* No two living entities share a slot, and slots are small numbers, so they can index an array. */
#define ORR_SLOT_OF(entity) ORR_CAST_(uint32_t, (entity))

/* Registered components and named archetypes. 0 is none. Both keep their ids across reopenings. */
typedef uint32_t orr_component;
typedef uint32_t orr_archetype;

/* Flags of a query, a filter or a range, which otherwise leave disabled entities out. They are
 * no enum, since C++ does not let those of two be combined. */
#define ORR_WITH_DISABLED 1024
#define ORR_ONLY_DISABLED 2048

typedef struct orr_db orr_db;
typedef struct orr_pool orr_pool;
typedef struct orr_txn orr_txn;

/* The library's version as "2.0.0". Threads: any. The text is static. */
ORR_API const char *orr_version(void);

/* A status as its name, such as "ORR_CONFLICT". Threads: any. The text is static. */
ORR_API const char *orr_status_name(orr_status status);

/* Why this thread's last failed call failed. Threads: any. The text lasts until the thread's next
 * call into the library. */
ORR_API const char *orr_error_message(void);

/* Makes a copy of `message` this thread's, up to 511 bytes, and gives `status`. So a callback, or a
 * library on top of this one, can say why it failed. Threads: any. */
ORR_API orr_status orr_fail(orr_status status, const char *message);

#endif
