/* Takes one row through small trees, with a tree in each byte of a vector. A step of the table holds one
 * split of each tree of a pack. A stage is some steps, of which the row meets at most one split in each tree:
 * so that split is picked out first, and then one look-up of the row's keys serves the whole stage. */
#ifndef FLATWOOD_SWEEP_STEPS_H
#define FLATWOOD_SWEEP_STEPS_H

#include "shapes.h"
#include "sweep_keys.h"

#ifndef FLATWOOD_MODEL                /* Parameters, with examples for editors. */
#define PACK_TREES 64                 /* side by side */
#define STAGE_STEPS 3                 /* if FREE; otherwise a stage is a level */
extern const uint8_t sweep_table[];   /* [steps] of `sweep_step` */
extern const int8_t sweep_floors[];   /* [steps][PACK_TREES] if ANY_NAN_RIGHT */
extern const uint32_t sweep_starts[]; /* [packs + 1] in sweep_table, if FREE */
#endif
STATIC_ASSERT(PACK_TREES % VECTOR_BYTES == 0 && N_BYTE_KEYS <= 256 && LEAF_BITS <= 8);

enum { PACK_VECTORS = PACK_TREES / VECTOR_BYTES };

typedef struct {
    bytes key[PACK_VECTORS], threshold[PACK_VECTORS];
#if SHAPE == FREE
    bytes left[PACK_VECTORS], right[PACK_VECTORS]; /* the code of the leftmost leaf on each side */
#endif
} sweep_step;

#define SWEEP_STEPS ((const sweep_step *)sweep_table)

/* Without NaN in the row, floors are not read. */
INLINE const bytes *floors_of(size_t step) { return (const bytes *)sweep_floors + step * PACK_VECTORS; }

INLINE signed_bytes keys_at(bytes which, const walk_key *keys) {
    return (signed_bytes)look_up(keys, N_BYTE_KEYS, which);
}

#if SHAPE == FREE
/* Takes vector `v` through the stage from step `first`, and returns its new codes.
 *
 * A lane holds the code of the leftmost leaf that its row can still reach. A split's stage is later than its
 * parent's, so the row is at a split just if that is the split's own leftmost leaf. A stage's spare steps
 * send every row left, which changes nothing, and they come before its splits, which override them. */
INLINE bytes take_stage(size_t first, size_t v, bytes code, const walk_key *keys, bool any_nan) {
    const sweep_step *steps = SWEEP_STEPS + first;
    bytes which = steps->key[v], threshold = steps->threshold[v], floor = {0}, right = code;
    if (any_nan) floor = floors_of(first)[v];
    UNROLLED_FOR (size_t i = 0; i < STAGE_STEPS; i++) {
        const bytes left = steps[i].left[v];
        right = pick_if_equal(code, left, steps[i].right[v], right);
        if (!i) continue;
        which = pick_if_equal(code, left, steps[i].key[v], which);
        threshold = pick_if_equal(code, left, steps[i].threshold[v], threshold);
        if (any_nan) floor = pick_if_equal(code, left, floors_of(first + i)[v], floor);
    }
    const signed_bytes key = keys_at(which, keys);
    if (any_nan) code = pick_if_greater((signed_bytes)floor, key, right, code);
    return pick_if_greater(key, (signed_bytes)threshold, right, code);
}

#else
/* Steps lie as the nodes of walk_levels.h do, from 0. */
enum { PACK_STEPS = SHAPE == SYMMETRIC ? LEVELS : (1 << LEVELS) - 1 };

/* Of 2^depth vectors `stride` apart, each lane of the one that its turns so far lead to. The earliest turn is
 * applied first, so that only one pick waits for the latest. */
INLINE bytes follow_turns(const bytes *first, size_t stride, int depth, const bytes *turns) {
    if (!depth) return *first;
    bytes found[SHAPE == SYMMETRIC ? 1 : 1 << LEVELS >> 1];
    int half = 1 << (depth - 1);
    UNROLLED_FOR (int i = 0; i < half; i++)
        found[i] = pick_by_top_bit(turns[0], first[i * stride], first[(half + i) * stride]);
    UNROLLED_FOR (int level = 1; level < depth; level++)
        UNROLLED_FOR (int i = 0; i < half >> level; i++)
            found[i] = pick_by_top_bit(turns[level], found[i], found[(half >> level) + i]);
    return found[0];
}

/* Takes vector `v` of a pack through one level, notes its turns, and returns its new codes. */
INLINE bytes take_level(size_t pack, size_t v, int level, bytes code, bytes *turns, const walk_key *keys,
                        bool any_nan) {
    enum { STRIDE = sizeof(sweep_step) / VECTOR_BYTES };
    const int depth = SHAPE == SYMMETRIC ? 0 : level;
    const size_t first = pack * PACK_STEPS + (SHAPE == SYMMETRIC ? level : (1 << level) - 1);
    const signed_bytes key = keys_at(follow_turns(SWEEP_STEPS[first].key + v, STRIDE, depth, turns), keys);
    const bytes threshold = follow_turns(SWEEP_STEPS[first].threshold + v, STRIDE, depth, turns);
    turns[level] = (bytes)(key > (signed_bytes)threshold);
    if (any_nan)
        turns[level] |=
            (bytes)(key < (signed_bytes)follow_turns(floors_of(first) + v, PACK_VECTORS, depth, turns));
    /* In a Gray code, a turn flips its own bit and the next lower one. */
    return code ^
           (turns[level] & (uint8_t)(SHAPE == SYMMETRIC ? 1 << level : 3 << (LEVELS - 1) >> (level + 1)));
}
#endif

#endif
