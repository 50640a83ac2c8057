/* The walk: scores few rows, or deep trees, in flights of some trees on some rows. */
#include "walk_flight.h"

#ifndef FLATWOOD_MODEL                   /* Parameters, with examples for editors. */
#define WALK_ROWS 256                    /* the most rows at once */
#define HAS_LINKS 1                      /* walk_links.h, or else walk_levels.h */
#define HAS_SWEEP 0                      /* on some instruction set */
#define SWEEPS 0                         /* on this one: walk_sweep.h, in place of those two */
#define SHARED_LEAVES 0                  /* an entry may serve several leaves */
extern const any_integer leaf_numbers[]; /* the source library's: by entry, or by node if SHARED_LEAVES */
#endif
STATIC_ASSERT(HAS_LINKS == (SHAPE == FREE));
STATIC_ASSERT(!SHARED_LEAVES || (HAS_LINKS && !HAS_SWEEP));
STATIC_ASSERT(!SWEEPS || (HAS_SWEEP && HAS_LOOK_UP));

#if SWEEPS
#include "walk_sweep.h"
#elif !HAS_LINKS
#include "walk_levels.h"
#else
#include "walk_links.h"
#endif

/* Linear leaves read the features again, so then all of them stay. */
enum { LOADED_ROWS = HAS_LINEAR_LEAVES ? WALK_ROWS : MAX_LANES };

typedef struct {
    flight_scratch flight;
    double room[];
} walk_scratch;

INLINE size_t sums_offset(int n_rows) {
    return ROUND_UP(sizeof(walk_scratch) + FEATURE_ROOM(MIN(n_rows, LOADED_ROWS)) * sizeof(double),
                    CACHE_LINE);
}

INLINE size_t keys_offset(int n_rows) {
    return sums_offset(n_rows) + ROUND_UP((size_t)n_rows * N_OUTPUTS * sizeof(sum_t), CACHE_LINE);
}

INLINE size_t walk_scratch_size(int n_rows) {
    return keys_offset(n_rows) + (size_t)n_rows * KEY_STRIDE * sizeof(walk_key);
}

OUTLINE bool make_keys(const features *x, int count, walk_key *keys) {
    bool any_nan = false;
    for (int r = 0; r < count; r++, keys += KEY_STRIDE) {
        const void *row = address_of(x->values, x->wide, r * x->row_stride);
        any_nan |= x->wide ? make_row_keys(row, true, keys) : make_row_keys(row, false, keys);
    }
    return any_nan;
}

#if !SWEEPS
OUTLINE void fly(const flight *f, bool any_nan, flight_scratch *s) {
    if (ANY_NAN_RIGHT && any_nan)
        find_exits(f, true, s);
    else
        find_exits(f, false, s);
}

/* Adds a row's wide leaves in SQUAD trees, with one load and one store of each sum. */
INLINE void add_squad(int first_tree, const walk_exit *exits, sum_t *restrict sums) {
    const leaf_t *leaves[SQUAD];
    UNROLLED_FOR (int g = 0; g < SQUAD; g++) {
        leaves[g] = leaf_values + entry_at(first_tree + g, exits[g]) * WIDTH;
        KEEP_SCALAR(leaves[g]);
    }
    for (int i = 0; i < WIDTH; i++) {
        sum_t total = sums[i];
        UNROLLED_FOR (int g = 0; g < SQUAD; g++) total = (sum_t)(total + leaves[g][i]);
        sums[i] = total;
    }
}

OUTLINE void add_exits(const flight *f, const walk_exit *exit, const features *x, int first_row,
                       sum_t *restrict sums) {
    const int first = f->first_tree, end = first + f->n_trees;
    for (int r = first_row, last = r + f->n_rows; r < last; r++) {
        sum_t *row_sums = sums + (size_t)r * N_OUTPUTS;
        int tree = first;
        if (N_OUTPUTS == 1) { /* then the sum can stay in a register */
            sum_t total = *row_sums;
#pragma GCC unroll 4
            for (; tree < end; tree++) {
                add_leaf(&total, leaf_values + entry_at(tree, *exit++), x, r);
                KEEP_IN_REGISTER(total);
            }
            *row_sums = total;
        } else {
            for (; N_OUTPUTS == WIDTH && N_TREES >= SQUAD && tree + SQUAD <= end;
                 tree += SQUAD, exit += SQUAD)
                add_squad(tree, exit, row_sums);
            for (; tree < end; tree++)
                add_leaf(row_sums + output_of(tree), leaf_values + entry_at(tree, *exit++) * WIDTH, x, r);
        }
    }
}

INLINE void number_exits(const flight *f, const walk_exit *exit, int32_t *numbers) {
    for (int r = 0; r < f->n_rows; r++, numbers += N_TREES)
        for (int tree = f->first_tree; tree < f->first_tree + f->n_trees; tree++)
            numbers[tree] = leaf_numbers[SHARED_LEAVES ? *exit++ : entry_at(tree, *exit++)];
}
#endif

/* Scores `count` rows, from row `start` of the chunk. */
OUTLINE flatwood_status walk_score(chunk *work, int start, int count) {
    walk_scratch *s = work->scratch;
    sum_t *sums = (sum_t *)((char *)s + sums_offset(count));
    walk_key *keys = (walk_key *)((char *)s + keys_offset(count));
    features x = {0};
    bool any_nan = false;
    for (int r = 0; r < count; r += LOADED_ROWS) {
        const int n_rows = MIN(count - r, LOADED_ROWS);
        flatwood_status status = load_screened_features(work, start + r, n_rows, false, s->room, &x);
        if (status) return status;
        any_nan |= make_keys(&x, n_rows, keys + (size_t)r * KEY_STRIDE);
    }
    for (size_t r = 0; r < (size_t)count; r++) start_sums(sums + r * N_OUTPUTS);

#if SWEEPS
    int32_t *numbers = work->leaves ? work->leaves + (size_t)start * N_TREES : NULL;
    sweep((size_t)count, keys, any_nan, &x, sums, numbers, &s->flight);
    for (size_t i = 0; numbers && i < (size_t)count * N_TREES; i++) numbers[i] = leaf_numbers[numbers[i]];
#else
#if !HAS_LINKS && N_OUTPUTS == 1 && !HAS_LINEAR_LEAVES
    if (!work->leaves && !any_nan) {
        for (int r = 0; r < count; r++)
            *scores_of(work, start + r) = walk_and_add(keys + (size_t)r * KEY_STRIDE, sums[r]);
        return FLATWOOD_OK;
    }
#endif

    for (int tree = 0, n_trees = trees_at_once(count); tree < N_TREES; tree += n_trees) {
        n_trees = MIN(n_trees, N_TREES - tree);
        for (int r = 0, n_rows = FLIGHT / n_trees; r < count; r += n_rows) {
            const flight f = {tree, n_trees, MIN(n_rows, count - r), keys + (size_t)r * KEY_STRIDE};
            fly(&f, any_nan, &s->flight);
            if (work->leaves)
                number_exits(&f, s->flight.exits, work->leaves + (size_t)(start + r) * N_TREES);
            else
                add_exits(&f, s->flight.exits, &x, r, sums);
        }
    }
#endif
    for (int r = 0; r < count; r++) store_sums(work, start + r, sums + (size_t)r * N_OUTPUTS);
    return FLATWOOD_OK;
}
