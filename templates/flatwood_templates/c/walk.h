/* The walk: follows each tree from root to leaf without a branch.
 *
 * One step waits for two loads, so many walks are in flight together: many trees for few rows, and
 * many rows in one tree for a large batch, while that tree is in cache. */
#include "walk_nodes.h"

#ifndef FLIGHT
#define FLIGHT 256
#endif
#ifndef SQUAD
#define SQUAD 8
#endif
#ifndef LATER_STEPS
#define LATER_STEPS 4
#endif

/* Linear leaves read the features again, so then all of them stay. */
enum { LOADED_ROWS = LINEAR_LEAVES ? WALK_ROWS : 16 };

typedef struct {
    uint32_t exits[FLIGHT + SQUAD]; /* for each walk, the node that it has reached */
    uint32_t rows[FLIGHT + SQUAD];  /* for each walk, where its row's keys start */
    uint32_t moving[FLIGHT + SQUAD];
    double room[];
} walk_scratch;

INLINE size_t sums_offset(int n_rows) {
    return ROUND_UP(sizeof(walk_scratch) + FEATURE_ROOM(MIN(n_rows, LOADED_ROWS)) * sizeof(double), CACHE_LINE);
}

INLINE size_t keys_offset(int n_rows) {
    return sums_offset(n_rows) + ROUND_UP((size_t)n_rows * N_OUTPUTS * sizeof(sum_t), CACHE_LINE);
}

INLINE size_t walk_scratch_size(int n_rows) {
    return keys_offset(n_rows) + (size_t)n_rows * KEY_STRIDE * sizeof(uint32_t);
}

/* Some trees on some rows. Walk t * n_rows + r takes row r through tree first_tree + t. */
typedef struct {
    int first_tree, n_trees, n_rows;
    const uint32_t *keys;
} flight;

#if SYMMETRIC_LEVELS
/* A tree is one node for each level, and a walk's exit is its entry in the leaves. */
INLINE void find_exits(const flight *f, bool one_row, bool any_nan, walk_scratch *s) {
    const int n_rows = one_row ? 1 : f->n_rows;
    uint32_t *exit = s->exits;
    for (int tree = f->first_tree, end = tree + f->n_trees; tree < end; tree++)
        for (int r = 0; r < n_rows; r++) {
            const node *levels = NODES + (size_t)tree * SYMMETRIC_LEVELS;
            uint32_t code = 0;
            UNROLL(16) for (int bit = SYMMETRIC_LEVELS - 1; bit >= 0; bit--) {
                code += code + goes_right(levels + bit, f->keys + r * KEY_STRIDE, any_nan);
                KEEP_SCALAR(code);
            }
            *exit++ = (uint32_t)leaf_starts[tree] + code;
        }
}

INLINE const leaf_t *leaf_at(int tree, uint32_t exit) { return (void)tree, leaf_values + (size_t)exit * WIDTH; }

#else
INLINE size_t step(size_t at, const uint32_t *keys, bool any_nan) {
    return at + jump_of(NODES + at) + goes_right(NODES + at, keys, any_nan);
}

#ifdef IN_MEMORY
INLINE void advance(const flight *f, bool one_row, bool any_nan, bool first, int n_walks, int n_steps,
                    walk_scratch *s) {
    for (int k = 0; k < n_steps; k += IN_MEMORY)
        UNROLL(4) for (int i = 0; i < n_walks; i++) {
            const size_t walk = first ? (size_t)i : s->moving[i];
            const uint32_t *keys = f->keys + (one_row ? 0 : s->rows[walk]);
            size_t at = s->exits[walk];
            UNROLL(8) for (int j = 0; j < IN_MEMORY; j++) at = step(at, keys, any_nan);
            KEEP_SCALAR(at);
#ifdef PREFETCH
            __builtin_prefetch(NODES + at);
#endif
            s->exits[walk] = (uint32_t)at;
        }
}
#else
/* Takes `n_steps` steps on every walk (`first`) or on those listed as moving, a squad at a time. */
INLINE void advance(const flight *f, bool one_row, bool any_nan, bool first, int n_walks, int n_steps,
                    walk_scratch *s) {
    for (int i = 0; i < n_walks; i += SQUAD) {
        size_t at[SQUAD];
        const uint32_t *keys[SQUAD];
        UNROLL(16) for (int g = 0; g < SQUAD; g++) {
            const size_t walk = first ? (size_t)(i + g) : s->moving[i + g];
            at[g] = s->exits[walk], keys[g] = f->keys + (one_row ? 0 : s->rows[walk]);
        }
        UNROLL(1) for (int k = 0; k < n_steps; k++) UNROLL(16) for (int g = 0; g < SQUAD; g++) {
            at[g] = step(at[g], keys[g], any_nan);
            KEEP_SCALAR(at[g]);
        }
        UNROLL(16) for (int g = 0; g < SQUAD; g++) {
            s->exits[first ? (size_t)(i + g) : s->moving[i + g]] = (uint32_t)at[g];
#ifdef PREFETCH
            __builtin_prefetch(NODES + at[g]);
#endif
        }
    }
}
#endif

/* Lists the walks that are not at a leaf yet, and returns their number. */
INLINE int list_moving(bool first, int n_walks, int idle, walk_scratch *s) {
    size_t kept = 0;
    UNROLL(4) for (int i = 0; i < n_walks; i++) {
        const uint32_t walk = first ? (uint32_t)i : s->moving[i];
        s->moving[kept] = walk;
        kept += jump_of(NODES + s->exits[walk]) != 0;
    }
    for (int g = 0; g < SQUAD; g++) s->moving[kept + g] = (uint32_t)idle;
    return (int)kept;
}

INLINE void find_exits(const flight *f, bool one_row, bool any_nan, walk_scratch *s) {
    const int n_rows = one_row ? 1 : f->n_rows, n_walks = f->n_trees * n_rows;
    for (int t = 0; t < f->n_trees; t++)
        for (int r = 0; r < n_rows; r++) {
            s->exits[t * n_rows + r] = roots[f->first_tree + t];
            if (!one_row) s->rows[t * n_rows + r] = (uint32_t)r * KEY_STRIDE;
        }
    /* Node 0 is a spare leaf, where the walks that fill up the last squad idle. */
    for (int g = 0; g < SQUAD; g++) s->exits[n_walks + g] = s->rows[n_walks + g] = 0;
    advance(f, one_row, any_nan, true, n_walks, FIRST_STEPS, s);
    if (FIRST_STEPS >= DEPTH) return;
    for (int n = list_moving(true, n_walks, n_walks, s); n; n = list_moving(false, n, n_walks, s))
        advance(f, one_row, any_nan, false, n, LATER_STEPS, s);
}

INLINE const leaf_t *leaf_at(int tree, uint32_t exit) { return leaves_of(tree) + (size_t)code_at(NODES + exit) * WIDTH; }
#endif

OUTLINE void fly(const flight *f, bool any_nan, walk_scratch *s) {
    if (ANY_NAN_RIGHT && any_nan)
        f->n_rows == 1 ? find_exits(f, true, true, s) : find_exits(f, false, true, s);
    else
        f->n_rows == 1 ? find_exits(f, true, false, s) : find_exits(f, false, false, s);
}

INLINE void add_exits(const flight *f, int n_rows, const uint32_t *exit, const features *x, int first_row,
                      sum_t *restrict sums) {
    for (int tree = f->first_tree, end = tree + f->n_trees; tree < end; tree++)
        for (int r = first_row; r < first_row + n_rows; r++) {
            const leaf_t *leaf = leaf_at(tree, *exit++);
            KEEP_SCALAR(leaf);
            add_leaf(sums + (size_t)r * N_OUTPUTS + output_of(tree), leaf, x, r);
        }
}

INLINE void number_exits(const flight *f, const uint32_t *exit, int32_t *numbers) {
    for (int t = 0; t < f->n_trees; t++)
        for (size_t r = 0; r < (size_t)f->n_rows; r++) numbers[r * N_TREES + f->first_tree + t] = leaf_numbers[*exit++];
}

/* Scores `count` rows, from row `start` of the chunk. */
OUTLINE flatwood_status walk_score(chunk *work, int start, int count) {
    walk_scratch *s = work->scratch;
    sum_t *sums = (sum_t *)((char *)s + sums_offset(count));
    uint32_t *keys = (uint32_t *)((char *)s + keys_offset(count));
    features x = {0};
    bool any_nan = false;
    for (int r = 0; r < count; r += LOADED_ROWS) {
        const int n_rows = MIN(count - r, LOADED_ROWS);
        flatwood_status status = load_screened_features(work, start + r, n_rows, false, s->room, &x);
        if (status) return status;
        any_nan |= make_keys(&x, n_rows, keys + (size_t)r * KEY_STRIDE);
    }
    for (size_t r = 0; r < (size_t)count; r++) start_sums(sums + r * N_OUTPUTS);

    const int trees_at_once = MAX(1, FLIGHT / count);
    for (int tree = 0; tree < N_TREES; tree += trees_at_once)
        for (int r = 0; r < count; r += FLIGHT) {
            const flight f = {tree, MIN(trees_at_once, N_TREES - tree), MIN(FLIGHT, count - r),
                              keys + (size_t)r * KEY_STRIDE};
            fly(&f, any_nan, s);
            if (work->leaves)
                number_exits(&f, s->exits, work->leaves + (size_t)(start + r) * N_TREES);
            else if (count == 1)
                add_exits(&f, 1, s->exits, &x, 0, sums);
            else
                add_exits(&f, f.n_rows, s->exits, &x, r, sums);
        }
    for (int r = 0; r < count; r++) store_sums(work, start + r, sums + (size_t)r * N_OUTPUTS);
    return FLATWOOD_OK;
}
