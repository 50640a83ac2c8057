/* Finds leaves in small trees, with a tree in each byte of a vector. A step of the table holds one split of
 * each tree of a pack, and the sweep reads every step. A walk's exit is the code of its leaf. */
#include "byte_keys.h"
#include "walk_flight.h"

#ifndef FLATWOOD_MODEL                /* Parameters, with examples for editors. */
#define SWEEP_TREES 64                /* in a pack */
extern const uint8_t sweep_table[];   /* [steps] of `sweep_step` */
extern const int8_t sweep_floors[];   /* [steps][SWEEP_TREES] if ANY_NAN_RIGHT */
extern const uint32_t sweep_starts[]; /* [packs + 1] in sweep_table, if FREE */
#endif
STATIC_ASSERT(SWEEP_TREES % VECTOR_BYTES == 0 && N_BYTE_KEYS <= 256 && LEAF_BITS <= 8);

typedef uint8_t walk_key, walk_exit;

typedef struct {
    walk_exit exits[FLIGHT];
} flight_scratch;

enum { SWEEP_VECTORS = SWEEP_TREES / VECTOR_BYTES };
enum { KEY_STRIDE = ROUND_UP(N_BYTE_KEYS, CACHE_LINE) };

typedef struct {
    bytes key[SWEEP_VECTORS], threshold[SWEEP_VECTORS];
#if SHAPE == FREE
    bytes change[SWEEP_VECTORS];   /* the bits of the code that going right flips */
    bytes leftmost[SWEEP_VECTORS]; /* the code of the split's leftmost leaf */
#endif
} sweep_step;

#define SWEEP_STEPS ((const sweep_step *)sweep_table)

/* Returns whether the row holds NaN. */
INLINE bool make_row_keys(const void *restrict row, bool wide, walk_key *restrict keys) {
    bool any_nan = false;
    for (int i = 0; i < N_SCALES; i++) {
        const double x = value_at(row, wide, SCALES[i].feature);
        const bool is_nan = ANY_NAN_RIGHT && isnan(x);
        keys[i] = (walk_key)(LOWEST_KEY + (int)rank_of(SCALES + i, x, wide) - is_nan);
        any_nan |= is_nan;
    }
    for (int i = 0; i < N_SETS; i++) {
        const int8_t key = key_of_set(i, &(features){row, wide, 0, 1}, 0);
        keys[N_SCALES + i] = (walk_key)key;
        any_nan |= key == NAN_KEY;
    }
    return ANY_NAN_RIGHT && any_nan;
}

/* Without NaN in the row, floors are not read. */
INLINE const bytes *floors_of(size_t step) { return (const bytes *)sweep_floors + step * SWEEP_VECTORS; }

INLINE signed_bytes keys_at(bytes which, const walk_key *keys) {
    return (signed_bytes)look_up(keys, N_BYTE_KEYS, which);
}

#if SHAPE != FREE
/* Steps lie as the nodes of walk_levels.h do, from 0. */
enum { PACK_STEPS = SHAPE == SYMMETRIC ? LEVELS : (1 << LEVELS) - 1 };

/* Of 2^depth vectors `stride` apart, each lane of the one that its turns so far lead to. */
INLINE bytes follow_turns(const bytes *first, size_t stride, int depth, const bytes *turns) {
    if (!depth) return *first;
    /* A knockout: entries n and up are the vectors, and entry i is the winner of 2i and 2i + 1. */
    bytes found[SHAPE == SYMMETRIC ? 2 : 1 << LEVELS];
    const int n = 1 << depth;
    UNROLLED_FOR (int i = n - 1; i > 0; i--) {
        const bytes turn = turns[31 - __builtin_clz(i)];
        if (2 * i >= n)
            found[i] = pick_by_top_bit(turn, first[(2 * i - n) * stride], first[(2 * i + 1 - n) * stride]);
        else
            found[i] = pick_by_top_bit(turn, found[2 * i], found[2 * i + 1]);
    }
    return found[1];
}

INLINE void sweep(int pack, const walk_key *restrict keys, bool any_nan, walk_exit *restrict exits) {
    enum { STRIDE = sizeof(sweep_step) / VECTOR_BYTES };
    for (int v = 0; v < SWEEP_VECTORS; v++) {
        bytes turns[LEVELS], code = {0};
        UNROLLED_FOR (int level = 0; level < LEVELS; level++) {
            const int depth = SHAPE == SYMMETRIC ? 0 : level;
            const size_t first = (size_t)pack * PACK_STEPS + (SHAPE == SYMMETRIC ? level : (1 << level) - 1);
            const signed_bytes key =
                keys_at(follow_turns(SWEEP_STEPS[first].key + v, STRIDE, depth, turns), keys);
            const bytes threshold = follow_turns(SWEEP_STEPS[first].threshold + v, STRIDE, depth, turns);
            turns[level] = (bytes)(key > (signed_bytes)threshold);
            if (any_nan)
                turns[level] |= (bytes)(key < (signed_bytes)follow_turns(floors_of(first) + v, SWEEP_VECTORS,
                                                                         depth, turns));
            /* In a Gray code, a turn flips its own bit and the next lower one. */
            code ^=
                turns[level] & (uint8_t)(SHAPE == SYMMETRIC ? 1 << level : 3 << (LEVELS - 1) >> (level + 1));
        }
        ((loose_bytes *)exits)[v] = code;
    }
}

#else
/* A lane holds the code of the leftmost leaf that its row can still reach. The splits come parents first,
 * so the row is at a split just if that is the split's own leftmost leaf. Going left changes nothing. */
INLINE void sweep(int pack, const walk_key *restrict keys, bool any_nan, walk_exit *restrict exits) {
    bytes codes[SWEEP_VECTORS] = {{0}};
    for (size_t i = sweep_starts[pack], end = sweep_starts[pack + 1]; i < end; i++)
        UNROLLED_FOR (int v = 0; v < SWEEP_VECTORS; v++) {
            const sweep_step *step = SWEEP_STEPS + i;
            const signed_bytes key = keys_at(step->key[v], keys);
            signed_bytes turns = key > (signed_bytes)step->threshold[v];
            if (any_nan) turns |= key < (signed_bytes)floors_of(i)[v];
            codes[v] ^= (bytes)turns & step->change[v] & (bytes)(codes[v] == step->leftmost[v]);
        }
    UNROLLED_FOR (int v = 0; v < SWEEP_VECTORS; v++) ((loose_bytes *)exits)[v] = codes[v];
}
#endif

/* So few, that their leaves are added while the next ones are found. */
INLINE int trees_at_once(int n_rows) { return (void)n_rows, SWEEP_TREES; }

INLINE void find_exits(const flight *f, bool any_nan, flight_scratch *s) {
    for (int r = 0; r < f->n_rows; r++)
        sweep(f->first_tree / SWEEP_TREES, (const walk_key *)f->keys + r * KEY_STRIDE, any_nan,
              s->exits + r * f->n_trees);
}

INLINE size_t entry_at(int tree, walk_exit exit) { return (size_t)leaf_starts[tree] + exit; }
