#include "tests/support/playback_model.h"

static int parent_in(const world *state, int label)
{
    return state->things[label].has[PARENT] ? state->things[label].value[PARENT] : NOBODY;
}

static bool is_within(const world *state, int label, int root)
{
    while (label != NOBODY && label != root) {
        label = parent_in(state, label);
    }
    return label == root;
}

static bool takes(const world *state, const step *destroy, int label)
{
    return state->things[label].alive &&
           (destroy->value ? label == destroy->label : is_within(state, label, destroy->label));
}

orr_status model_apply(world *state, const step *next)
{
    thing *it = &state->things[next->label];
    if (next->kind == SPAWN) {
        *it = (thing){.alive = true, .has[GOLD] = true, .has[KEY] = next->value == HOLDER};
        return ORR_OK;
    }
    if (!it->alive ||
        (next->kind == REPARENT && next->value != NOBODY && !state->things[next->value].alive)) {
        return ORR_NO_ENTITY;
    }
    if (next->kind == DESTROY) {
        const world before = *state;
        for (int label = 0; label < LABELS; label++) {
            state->things[label].has[PARENT] &= parent_in(&before, label) != next->label;
            state->things[label] = takes(&before, next, label) ? (thing){0} : state->things[label];
        }
        return ORR_OK;
    }
    if (next->kind == REPARENT && is_within(state, next->value, next->label)) {
        return ORR_CYCLE;
    }
    if (next->kind != REPARENT && it->has[next->part] != (next->kind != ADD)) {
        return next->kind == ADD ? ORR_EXISTS : ORR_NO_COMPONENT;
    }
    it->has[next->part] = next->kind == REPARENT ? next->value != NOBODY : next->kind != REMOVE;
    it->value[next->part] = next->value != DEFAULT ? next->value : next->part == LINK ? NOBODY : 0;
    return ORR_OK;
}

static bool share_key(const thing *a, const thing *b)
{
    return a != b && a->has[KEY] && b->has[KEY] && a->value[KEY] == b->value[KEY];
}

orr_status model_apply_whole(world *state, const step *steps, int count, orr_status outcome)
{
    world trial = *state;
    for (int at = 0; at < count; at++) {
        const orr_status status = model_apply(&trial, &steps[at]);
        if (status != ORR_OK) {
            return status;
        }
    }
    for (int pair = 0; outcome == ORR_OK && pair < LABELS * LABELS; pair++) {
        if (share_key(&trial.things[pair / LABELS], &trial.things[pair % LABELS])) {
            return ORR_DUPLICATE;
        }
    }
    *state = outcome == ORR_OK ? trial : *state;
    return outcome;
}

void model_note_unseen(unseen *changes, const world *before, const world *after, const step *done)
{
    for (int label = 0; label < LABELS; label++) {
        const thing *then = &before->things[label], *now = &after->things[label];
        changes->structure[label] |=
            then->alive != now->alive || memcmp(then->has, now->has, sizeof now->has) != 0;
        for (int part = 0; part < PARTS; part++) {
            const bool written = label == done->label && part == done->part && now->has[part] &&
                                 part != MOOD && done->kind >= ADD;
            if (written || then->has[part] != now->has[part]) {
                changes->parts[label][part] = changes->anything[label] = true;
                if (part == PARENT && then->has[PARENT]) {
                    changes->children[then->value[PARENT]] = true;
                }
                if (part == PARENT && now->has[PARENT]) {
                    changes->children[now->value[PARENT]] = true;
                }
            }
        }
        changes->anything[label] |= changes->structure[label];
    }
}

bool model_loses_unseen(const world *state, const unseen *changes, const step *next)
{
    bool loses =
        next->kind > DESTROY && next->part != MOOD && changes->parts[next->label][next->part];
    for (int label = 0; next->kind == DESTROY && label < LABELS; label++) {
        loses |=
            takes(state, next, label) && (changes->anything[label] || changes->children[label]);
    }
    return loses;
}

static void play_plain(playback *play, world *state, int at)
{
    step next = play->commands[at].step;
    const thing *it = &state->things[next.label];
    const bool names_other = next.kind >= ADD && next.part != GOLD && next.part != KEY &&
                             next.part != MOOD && next.value >= 0;
    const bool names_withdrawn = names_other && play->withdrawn[next.value];
    orr_status *reason = &play->reasons[at];
    play->applies[at] = false;
    *reason = ORR_OK;
    if (play->withdrawn[next.label] || (names_withdrawn && next.kind == REPARENT)) {
        *reason = next.kind == SPAWN ? ORR_DUPLICATE : ORR_OK;
    } else if (play->refused[at]) {
        *reason = ORR_DUPLICATE;
    } else if (names_withdrawn || (next.kind != SPAWN && !it->alive)) {
        *reason = ORR_NO_ENTITY;
    } else if ((next.kind == SET || next.kind == REMOVE) && !it->has[next.part]) {
        *reason = ORR_NO_COMPONENT;
    } else if (next.kind == ADD && it->has[next.part] && next.value == DEFAULT) {
        return;
    } else if (model_loses_unseen(state, &play->changes, &next)) {
        *reason = ORR_CONFLICT;
    } else {
        next.kind = next.kind == ADD && it->has[next.part] ? SET : next.kind;
        *reason = model_apply(state, &next);
        play->applies[at] = *reason == ORR_OK;
        play->applied[at] = next;
    }
}

/* What one command made of an entity's key, and since which command it had had that. */
typedef struct key_state {
    thing state;
    int command, since;
} key_state;

typedef struct key_history {
    key_state states[MOST_STEPS + 1];
    int top;
} key_history;

/* Refuses the last command of one entity that has had its key for less long than another. */
static bool refuse_one(playback *play, key_history *keys, const bool *is_new)
{
    for (int pair = 0; pair < LABELS * LABELS; pair++) {
        key_history *loser = &keys[pair / LABELS];
        key_state *mine = &loser->states[loser->top];
        const key_state *theirs = &keys[pair % LABELS].states[keys[pair % LABELS].top];
        if (share_key(&mine->state, &theirs->state) && theirs->since < mine->since) {
            *(is_new[pair / LABELS] ? &play->withdrawn[pair / LABELS]
                                    : &play->refused[mine->command]) = true;
            loser->top = is_new[pair / LABELS] ? 0 : loser->top - 1;
            return true;
        }
    }
    return false;
}

static void play_segment(playback *play, world *state, int first, int end)
{
    static key_history keys[LABELS];
    const world start = *state;
    for (bool again = true; again;) {
        bool is_new[LABELS] = {0};
        *state = start;
        for (int label = 0; label < LABELS; label++) {
            keys[label].top = 0;
            keys[label].states[0] = (key_state){start.things[label], -1, -1};
        }
        for (int at = first; at < end; at++) {
            const step *next = &play->commands[at].step;
            key_history *own = &keys[next->label];
            play_plain(play, state, at);
            is_new[next->label] |= next->kind == SPAWN;
            if (play->applies[at] &&
                (next->kind == SPAWN || (next->kind >= ADD && next->part == KEY))) {
                const key_state *last = &own->states[own->top];
                const thing *now = &state->things[next->label];
                own->states[++own->top] =
                    (key_state){*now, at, share_key(now, &last->state) ? last->since : at};
            }
        }
        for (int label = 0; label < LABELS; label++) {
            keys[label].states[keys[label].top].state.has[KEY] &= state->things[label].alive;
        }
        for (again = false; refuse_one(play, keys, is_new);) {
            again = true;
        }
    }
}

void model_play(playback *play, world *state)
{
    for (int first = 0, end = 0; first <= play->count; first = ++end) {
        while (end < play->count && play->commands[end].step.kind != TRANSACT) {
            end++;
        }
        play_segment(play, state, first, end);
        if (end < play->count) {
            const command *whole = &play->commands[end];
            play->reasons[end] = model_apply_whole(state, whole->inner, whole->inner_count,
                                                   whole->step.value ? ORR_USER : ORR_OK);
            play->applies[end] = play->reasons[end] == ORR_OK;
        }
    }
}
