/* The walk: follows each tree from root to leaf without a branch.
 *
 * One step waits for two loads, so many walks are in flight together: many trees for few rows, and
 * many rows in one tree for a large batch, while that tree is in cache. */
#include "walk_nodes.h"

enum { FLIGHT = 512, SQUAD = 8, TREE_UNIT = LEVELS ? SQUAD : 1 };

/* Linear leaves read the features again, so then all of them stay. */
enum { LOADED_ROWS = LINEAR_LEAVES ? WALK_ROWS : MAX_LANES };

typedef struct {
    uint32_t at, number;
} walk;

typedef struct {
    walk walks[FLIGHT + SQUAD];
    const key_type *keys[FLIGHT + SQUAD]; /* of each walk's row */
    uint32_t exits[FLIGHT + 1];           /* by the walk's number */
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
    return keys_offset(n_rows) + (size_t)n_rows * KEY_STRIDE * sizeof(key_type);
}

/* Some trees on some rows. Walk r * n_trees + t takes row r through tree first_tree + t. */
typedef struct {
    int first_tree, n_trees, n_rows;
    const key_type *keys;
} flight;

#if LEVELS
#include "walk_levels.h"
#else
#include "walk_links.h"
#endif

OUTLINE void fly(const flight *f, bool any_nan, walk_scratch *s) {
    if (ANY_NAN_RIGHT && any_nan)
        find_exits(f, true, s);
    else
        find_exits(f, false, s);
}

OUTLINE void add_exits(const flight *f, const uint32_t *exit, const features *x, int first_row,
                       sum_t *restrict sums) {
    const int first = f->first_tree, end = first + f->n_trees;
    for (int r = first_row, last = r + f->n_rows; r < last; r++) {
        sum_t *row_sums = sums + (size_t)r * N_OUTPUTS;
        if (N_OUTPUTS == 1) { /* then the sum can stay in a register */
            sum_t total = *row_sums;
#pragma GCC unroll 4
            for (int tree = first; tree < end; tree++) {
                add_leaf(&total, leaf_values + entry_at(tree, *exit++), x, r);
                KEEP_SCALAR_FLOAT(total);
            }
            *row_sums = total;
        } else {
            for (int tree = first; tree < end; tree++)
                add_leaf(row_sums + output_of(tree), leaf_values + entry_at(tree, *exit++) * WIDTH, x, r);
        }
    }
}

INLINE void number_exits(const flight *f, const uint32_t *exit, int32_t *numbers) {
    for (int r = 0; r < f->n_rows; r++, numbers += N_TREES)
        for (int tree = f->first_tree; tree < f->first_tree + f->n_trees; tree++)
            numbers[tree] = leaf_numbers[number_at(tree, *exit++)];
}

/* Scores `count` rows, from row `start` of the chunk. */
OUTLINE flatwood_status walk_score(chunk *work, int start, int count) {
    walk_scratch *s = work->scratch;
    sum_t *sums = (sum_t *)((char *)s + sums_offset(count));
    key_type *keys = (key_type *)((char *)s + keys_offset(count));
    features x = {0};
    bool any_nan = false;
    for (int r = 0; r < count; r += LOADED_ROWS) {
        const int n_rows = MIN(count - r, LOADED_ROWS);
        flatwood_status status = load_screened_features(work, start + r, n_rows, false, s->room, &x);
        if (status) return status;
        any_nan |= make_keys(&x, n_rows, keys + (size_t)r * KEY_STRIDE);
    }
    for (size_t r = 0; r < (size_t)count; r++) start_sums(sums + r * N_OUTPUTS);

#if LEVELS && N_OUTPUTS == 1 && !LINEAR_LEAVES
    if (!work->leaves && !any_nan) {
        for (int r = 0; r < count; r++)
            *scores_of(work, start + r) = walk_and_add(keys + (size_t)r * KEY_STRIDE, false, sums[r]);
        return FLATWOOD_OK;
    }
#endif

    /* Trees that stay in cache gain nothing from being shared among rows, if one row has enough of them. */
    const bool row_by_row = !LEVELS && IN_CACHE && N_TREES >= 4 * SQUAD;
    const int trees_at_once = row_by_row ? FLIGHT : MAX(1, FLIGHT / count / TREE_UNIT) * TREE_UNIT;
    const int rows_at_once = FLIGHT / trees_at_once;
    for (int tree = 0; tree < N_TREES; tree += trees_at_once)
        for (int r = 0; r < count; r += rows_at_once) {
            const flight f = {tree, MIN(trees_at_once, N_TREES - tree), MIN(rows_at_once, count - r),
                              keys + (size_t)r * KEY_STRIDE};
            fly(&f, any_nan, s);
            if (work->leaves)
                number_exits(&f, s->exits, work->leaves + (size_t)(start + r) * N_TREES);
            else
                add_exits(&f, s->exits, &x, r, sums);
        }
    for (int r = 0; r < count; r++) store_sums(work, start + r, sums + (size_t)r * N_OUTPUTS);
    return FLATWOOD_OK;
}
