/* What playback should make of some commands, worked out on a few dozen entities in plain arrays.
 */
#ifndef ORR_TESTS_PLAYBACK_MODEL_H
#define ORR_TESTS_PLAYBACK_MODEL_H

#include "tests/support/test.h"

enum { LABELS = 48, MOST_STEPS = 14, MOST_INNER = 3, KEYS = 6, NOBODY = -1, DEFAULT = -2 };

/* Parts of an entity. Each but the last is the component FIRST + part. */
enum { GOLD, KEY, LINK, MOOD, PARENT, PARTS, FIRST = ORR_PARENT + 1, LABEL = FIRST + PARENT };
enum { THING = 1, HOLDER };

typedef enum { SPAWN, DESTROY, ADD, REMOVE, SET, REPARENT, TRANSACT } step_kind;

typedef struct step {
    step_kind kind;
    int label;
    int part;
    int value; /* A number, a label, an archetype or flags. For TRANSACT, whether it then fails. */
} step;

typedef struct command {
    step step;
    step inner[MOST_INNER];
    int inner_count;
} command;

typedef struct thing {
    bool alive;
    bool has[PARTS];
    int value[PARTS];
} thing;

typedef struct world {
    thing things[LABELS];
} world;

/* What was committed after the buffer began. */
typedef struct unseen {
    bool parts[LABELS][PARTS];
    bool structure[LABELS], anything[LABELS], children[LABELS];
} unseen;

/* One playback, as the model has it. */
typedef struct playback {
    command commands[MOST_STEPS];
    int count;
    unseen changes;
    bool refused[MOST_STEPS]; /* For a key. */
    bool withdrawn[LABELS];
    orr_status reasons[MOST_STEPS];
    bool applies[MOST_STEPS];
    step applied[MOST_STEPS]; /* As a transaction would write it. */
} playback;

/* One step, as a transaction stages it. */
orr_status model_apply(world *state, const step *next);

/* A whole transaction, whose body gives `outcome` unless a step fails. */
orr_status model_apply_whole(world *state, const step *steps, int count, orr_status outcome);

/* Adds a commit of one step. */
void model_note_unseen(unseen *changes, const world *before, const world *after, const step *done);

bool model_loses_unseen(const world *state, const unseen *changes, const step *next);

/* Plays `commands`, and fills in the members after `changes`. */
void model_play(playback *play, world *state);

#endif
