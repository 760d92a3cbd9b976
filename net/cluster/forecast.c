#include "net/cluster/forecast.h"

enum { WORDS = 16, BLOCK = WORDS * sizeof(uint32_t) };

/* Each of the first four makes one block. */
enum { AS_GUESSED, NEAR_GUESS, NEAR_LAST, PLAIN, ONE_BYTE, JUMP };

enum {
    NEAR = 1 << 20, /* For floats, a sixteenth to an eighth of their size. */
    /* Odd, so that some landmarks start on a word wherever the values lie. */
    LANDMARK_GAP = 61,
    LANDMARK_BYTES = 32,
    SEARCH_BYTES = 4 * LANDMARK_GAP,
    LONGEST_PAUSE = 256 /* In blocks, between searches that find nothing. */
};

/* Four words. Every CPU has vectors of that size, and the work is bound by memory. */
typedef uint32_t quad __attribute__((vector_size(16)));

enum { QUADS = BLOCK / sizeof(quad) };

typedef struct code_head {
    uint32_t size;
    uint32_t word_bytes;
} code_head;

ORR_INLINE quad load(const uint8_t *block, size_t at)
{
    quad words;
    memcpy(&words, block + at * sizeof words, sizeof words);
    return words;
}

ORR_INLINE void store(uint8_t *block, size_t at, quad words)
{
    memcpy(block + at * sizeof words, &words, sizeof words);
}

/* What both sides do */

typedef struct walk {
    const uint8_t *last;
    const uint8_t *guess;
    uint8_t *next_guess;
    size_t last_size;
    size_t at;     /* In the new string. */
    size_t source; /* What matches that in the last. It may be past the end. */
} walk;

/* Makes all the room that end_walk() needs too. */
static orr_status begin_walk(orr_forecast *forecast, size_t size, walk *way)
{
    orr_bytes *last = &forecast->last;
    ORR_TRY(ORR_VEC_RESERVE(forecast->heap, last, size + 1 - ORR_MIN(size, last->count)));
    forecast->next_guess.count = 0;
    ORR_TRY(ORR_VEC_RESERVE(forecast->heap, &forecast->next_guess, size + 1));
    *way =
        (walk){last->items, forecast->guess.items, forecast->next_guess.items, last->count, 0, 0};
    return ORR_OK;
}

static bool has_source(const walk *way)
{
    return way->source + BLOCK <= way->last_size;
}

ORR_INLINE void pass_block(walk *way, const uint8_t *now)
{
    const uint8_t *last = has_source(way) ? way->last + way->source : now;
    uint8_t *next = way->next_guess + way->at;
    for (size_t at = 0; at < QUADS; at++) {
        store(next, at, 2 * load(now, at) - load(last, at));
    }
    way->at += BLOCK;
    way->source += BLOCK;
}

static void pass_byte(walk *way, uint8_t byte)
{
    way->next_guess[way->at++] = byte;
    way->source++;
}

static void end_walk(orr_forecast *forecast, const uint8_t *bytes, size_t size)
{
    const orr_bytes spent = forecast->guess;
    orr_copy_value(forecast->last.items, bytes, size);
    forecast->guess = forecast->next_guess;
    forecast->next_guess = spent;
    forecast->last.count = forecast->guess.count = size;
}

/* Encoding */

typedef struct encoder {
    walk way;
    const uint8_t *bytes;
    size_t size;
    uint8_t *words; /* Where the next of each goes. */
    uint8_t *steps;
    uint32_t *landmarks;
    size_t landmark_mask;
    bool has_landmarks;
    size_t pause;
    size_t next_search;
} encoder;

ORR_INLINE bool is_same(const uint8_t *now, const uint8_t *base)
{
    quad differences = {0};
    for (size_t at = 0; at < QUADS; at++) {
        differences |= load(now, at) ^ load(base, at);
    }
    return (differences[0] | differences[1] | differences[2] | differences[3]) == 0;
}

ORR_INLINE uint32_t count_near(const uint8_t *now, const uint8_t *base)
{
    quad counts = {0};
    for (size_t at = 0; at < QUADS; at++) {
        counts -= (quad)(load(now, at) - load(base, at) + (uint32_t)NEAR < (uint32_t)2 * NEAR);
    }
    return counts[0] + counts[1] + counts[2] + counts[3];
}

static bool is_alike(uint32_t near)
{
    return near > WORDS / 2;
}

ORR_INLINE uint8_t choose_step(const walk *way, const uint8_t *now)
{
    if (!has_source(way)) {
        return PLAIN;
    }
    if (is_same(now, way->guess + way->source)) {
        return AS_GUESSED;
    }
    const uint32_t near_guess = count_near(now, way->guess + way->source);
    const uint32_t near_last = count_near(now, way->last + way->source);
    if (!is_alike(ORR_MAX(near_guess, near_last))) {
        return PLAIN;
    }
    return near_guess >= near_last ? NEAR_GUESS : NEAR_LAST;
}

static uint32_t *landmark_for(const encoder *out, const uint8_t *bytes)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < LANDMARK_BYTES; at += sizeof(uint64_t)) {
        uint64_t pair;
        memcpy(&pair, bytes + at, sizeof pair);
        hash = (hash + ((pair & 0xfffc0000fffc0000) >> 18)) * 0x9e3779b97f4a7c15;
    }
    return &out->landmarks[hash >> 40 & out->landmark_mask];
}

static void place_landmarks(encoder *out)
{
    memset(out->landmarks, 0, (out->landmark_mask + 1) * sizeof *out->landmarks);
    for (size_t at = 0; at + BLOCK <= out->way.last_size; at += LANDMARK_GAP) {
        *landmark_for(out, out->way.last + at) = (uint32_t)at;
    }
    out->has_landmarks = true;
}

static void put_bytes(encoder *out, size_t count)
{
    for (; count > 0; count--) {
        *out->steps++ = ONE_BYTE;
        *out->steps++ = out->bytes[out->way.at];
        pass_byte(&out->way, out->bytes[out->way.at]);
    }
}

/* Looks a little ahead for a block that the last string had too, and lines the two up by it. It
 * leaves room for a block. */
static bool find_source(encoder *out)
{
    walk *way = &out->way;
    const size_t most = ORR_MIN((size_t)SEARCH_BYTES, out->size - way->at - BLOCK);
    if (!out->has_landmarks) {
        place_landmarks(out);
    }
    for (size_t ahead = 0; ahead <= most; ahead++) {
        const uint8_t *bytes = out->bytes + way->at + ahead;
        const size_t found = *landmark_for(out, bytes);
        const size_t odd = ahead % sizeof(uint32_t);
        if (found > ahead && is_alike(count_near(bytes, way->last + found))) {
            put_bytes(out, odd);
            way->source = found - (ahead - odd);
            *out->steps++ = JUMP;
            out->steps = mempcpy(out->steps, &(uint32_t){(uint32_t)way->source}, sizeof(uint32_t));
            return true;
        }
    }
    return false;
}

static bool search(encoder *out)
{
    if (out->way.at < out->next_search || out->way.last_size < BLOCK) {
        return false;
    }
    const bool is_found = find_source(out);
    out->pause = is_found ? 0 : ORR_MIN(2 * out->pause + 1, (size_t)LONGEST_PAUSE);
    out->next_search = out->way.at + out->pause * BLOCK;
    return is_found;
}

/* The sign goes last, so that a small difference has high bytes of zero either way. */
ORR_INLINE void subtract(uint8_t *words, const uint8_t *now, const uint8_t *base)
{
    for (size_t at = 0; at < QUADS; at++) {
        const quad difference = load(now, at) - load(base, at);
        store(words, at, difference << 1 ^ -(difference >> 31));
    }
}

ORR_INLINE void put_block(encoder *out)
{
    walk *way = &out->way;
    uint8_t step = choose_step(way, out->bytes + way->at);
    if (step == PLAIN && search(out)) {
        step = choose_step(way, out->bytes + way->at);
    }
    const uint8_t *now = out->bytes + way->at;
    *out->steps++ = step;
    if (step == PLAIN) {
        memcpy(out->words, now, BLOCK);
    } else if (step != AS_GUESSED) {
        subtract(out->words, now, (step == NEAR_GUESS ? way->guess : way->last) + way->source);
    }
    out->words += step != AS_GUESSED ? BLOCK : 0;
    pass_block(way, now);
}

static orr_status reserve_code(orr_forecast *forecast, encoder *out, orr_bytes *code)
{
    /* A block's step may follow three bytes and a jump. Less than a block is left at each end. */
    const size_t most_steps = out->size / BLOCK * (1 + 3 * 2 + 5) + (size_t)2 * 2 * BLOCK;
    size_t landmarks = 1;
    while (landmarks < forecast->last.count / LANDMARK_GAP) {
        landmarks *= 2;
    }
    ORR_TRY(ORR_VEC_RESERVE(forecast->heap, &forecast->landmarks, landmarks));
    ORR_TRY(ORR_VEC_RESERVE(forecast->heap, &forecast->steps, most_steps));
    ORR_TRY(ORR_VEC_RESERVE(forecast->heap, code, sizeof(code_head) + out->size + most_steps));
    out->landmarks = forecast->landmarks.items;
    out->landmark_mask = landmarks - 1;
    out->steps = forecast->steps.items;
    out->words = code->items + code->count + sizeof(code_head);
    return ORR_OK;
}

orr_status orr_forecast_encode(orr_forecast *forecast, const uint8_t *bytes, size_t size,
                               orr_bytes *out)
{
    ORR_ASSERT(size <= ORR_LARGEST_FORECAST);
    encoder coder = {.bytes = bytes, .size = size};
    ORR_TRY(reserve_code(forecast, &coder, out));
    ORR_TRY(begin_walk(forecast, size, &coder.way));
    const uint8_t *words = coder.words;
    /* A head may have any length, so the words are likeliest to be whole if counted from the end.
     */
    put_bytes(&coder, size % sizeof(uint32_t));
    while (coder.way.at + BLOCK <= size) {
        put_block(&coder);
    }
    put_bytes(&coder, size - coder.way.at);
    end_walk(forecast, bytes, size);

    const code_head head = {(uint32_t)size, (uint32_t)(coder.words - words)};
    const size_t step_bytes = (size_t)(coder.steps - forecast->steps.items);
    memcpy(out->items + out->count, &head, sizeof head);
    memcpy(coder.words, forecast->steps.items, step_bytes);
    out->count += sizeof head + head.word_bytes + step_bytes;
    return ORR_OK;
}

/* Decoding */

typedef struct decoder {
    walk way;
    uint8_t *bytes;
    size_t size;
    orr_byte_reader words;
    orr_byte_reader steps;
} decoder;

ORR_INLINE void add(uint8_t *now, const uint8_t *words, const uint8_t *base)
{
    for (size_t at = 0; at < QUADS; at++) {
        const quad folded = load(words, at);
        store(now, at, load(base, at) + (folded >> 1 ^ -(folded & 1)));
    }
}

ORR_INLINE bool take_block(decoder *in, uint8_t step)
{
    walk *way = &in->way;
    if (step > PLAIN || way->at + BLOCK > in->size || (step != PLAIN && !has_source(way))) {
        return false;
    }
    uint8_t *now = in->bytes + way->at;
    const uint8_t *words =
        step == AS_GUESSED ? way->guess + way->source : orr_take(&in->words, BLOCK);
    if (words == NULL) {
        return false;
    }
    if (step == AS_GUESSED || step == PLAIN) {
        memcpy(now, words, BLOCK);
    } else {
        add(now, words, (step == NEAR_GUESS ? way->guess : way->last) + way->source);
    }
    pass_block(way, now);
    return true;
}

static bool take_steps(decoder *in)
{
    walk *way = &in->way;
    while (in->steps.left > 0 && !in->steps.overrun) {
        uint8_t step;
        orr_take_into(&in->steps, &step, 1);
        if (step == JUMP) {
            way->source = orr_take_u32(&in->steps);
        } else if (step == ONE_BYTE && way->at < in->size) {
            orr_take_into(&in->steps, &in->bytes[way->at], 1);
            pass_byte(way, in->bytes[way->at]);
        } else if (!take_block(in, step)) {
            return false;
        }
    }
    return way->at == in->size && !in->steps.overrun && in->words.left == 0;
}

orr_status orr_forecast_decode(orr_forecast *forecast, orr_byte_reader code, orr_bytes *out)
{
    code_head head;
    orr_take_into(&code, &head, sizeof head);
    decoder in = {.size = head.size,
                  .words = {orr_take(&code, head.word_bytes), head.word_bytes, false}};
    in.steps = code;
    if (!code.overrun && head.size <= ORR_LARGEST_FORECAST && head.size <= code.left * BLOCK) {
        ORR_TRY(ORR_VEC_RESERVE(forecast->heap, out, in.size + 1));
        ORR_TRY(begin_walk(forecast, in.size, &in.way));
        in.bytes = out->items + out->count;
        if (take_steps(&in)) {
            end_walk(forecast, in.bytes, in.size);
            out->count += in.size;
            return ORR_OK;
        }
    }
    return ORR_FAIL(ORR_CORRUPT, "a fence in PostgreSQL does not follow from those before it");
}

void orr_forecast_free(orr_forecast *forecast)
{
    ORR_VEC_FREE(&forecast->last);
    ORR_VEC_FREE(&forecast->guess);
    ORR_VEC_FREE(&forecast->next_guess);
    ORR_VEC_FREE(&forecast->steps);
    ORR_VEC_FREE(&forecast->landmarks);
}
