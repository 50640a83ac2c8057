/* The sweep: takes rows through one pack of trees after another, and reads every step of each.
 *
 * A sum's additions wait for each other, and finding leaves hardly waits at all. So the leaves that were
 * found last are a backlog, of which a few are added after each stage of finding the next. */
#include "leaves.h"
#include "sweep_steps.h"

enum {
    HAS_PLAIN_LEAVES = WIDTH == 1 && !HAS_LINEAR_LEAVES,
    HAS_ONE_SUM = HAS_PLAIN_LEAVES && N_OUTPUTS == 1
};

typedef struct {
    bytes codes[TILE_ROWS * PACK_VECTORS]; /* of the backlog */
} flight_scratch;

/* The leaves of some rows from `row`, in trees `tree` to `end` - 1, which are yet to be added. */
typedef struct {
    const features *x;
    sum_t *sums;
    size_t row, tree, end;
    const uint8_t *codes;    /* [rows][PACK_TREES], from that of `tree` */
    sum_t totals[TILE_ROWS]; /* the rows' sums if HAS_ONE_SUM, so that they can stay in registers */
} backlog;

/* Adds the next `n_trees`, if there are so many. */
INLINE bool add_some(backlog *b, size_t n_trees, int n_rows) {
    if (b->tree + n_trees > b->end) return false;
    const uint32_t *starts = leaf_starts + b->tree;
    KEEP_SCALAR(starts);
    UNROLLED_FOR (size_t t = 0; t < n_trees; t++) {
        const leaf_t *leaves = leaf_values + (size_t)starts[t] * WIDTH;
        if (n_rows > 1) KEEP_SCALAR(leaves);
        UNROLLED_FOR (int r = 0; r < n_rows; r++) {
            sum_t *sums = HAS_ONE_SUM ? b->totals + r
                                      : b->sums + (b->row + r) * N_OUTPUTS + output_of((int)(b->tree + t));
            add_leaf(sums, leaves + (size_t)b->codes[r * PACK_TREES + t] * WIDTH, b->x, (int)b->row + r);
            if (HAS_ONE_SUM) KEEP_IN_REGISTER(b->totals[r]);
        }
    }
    b->tree += n_trees, b->codes += n_trees;
    return true;
}

INLINE void add_rest(backlog *b, int n_rows) {
    while (HAS_PLAIN_LEAVES && n_rows == 1 && add_some(b, 4, 1)) continue;
    while (add_some(b, 1, n_rows)) continue;
}

/* Writes the entries in the table of leaves that some rows' codes stand for. */
OUTLINE void note_entries(size_t first_tree, size_t end, const uint8_t *codes, int n_rows, int32_t *entries) {
    for (int r = 0; r < n_rows; r++, codes += PACK_TREES, entries += N_TREES)
        for (size_t tree = first_tree; tree < end; tree++)
            entries[tree] = (int32_t)(leaf_starts[tree] + codes[tree - first_tree]);
}

/* Finds the codes, [n_rows][PACK_VECTORS], of some rows' leaves in one pack. */
INLINE void sweep_pack(size_t pack, const walk_key *keys, int n_rows, bool any_nan, bytes *restrict codes,
                       backlog *b) {
#if SHAPE == FREE
    /* The trees to add after each stage, so that a backlog lasts about as long as a pack. */
    enum { ADDED = MAX(1, MIN(PACK_TREES * STAGE_STEPS >> LEAF_BITS, 8)) };
    /* The vectors whose stages are unrolled together. With more, their values would spill from registers. */
    const size_t abreast = MIN(PACK_VECTORS, n_rows == 1 || STAGE_STEPS == 1 ? 4 : n_rows / 2);
    UNROLLED_FOR (int i = 0; i < n_rows * PACK_VECTORS; i++) codes[i] = (bytes){0};
    for (size_t step = sweep_starts[pack], end = sweep_starts[pack + 1]; step < end; step += STAGE_STEPS) {
#pragma GCC unroll 1
        for (size_t first = 0; first < PACK_VECTORS; first += abreast)
            UNROLLED_FOR (size_t v = 0; v < abreast; v++)
                take_stage(step, first + v, codes, n_rows, keys, any_nan);
        if (HAS_PLAIN_LEAVES) add_some(b, ADDED, n_rows);
    }
#else /* a tile is one row */
    for (size_t v = 0; v < PACK_VECTORS; v++) {
        bytes turns[LEVELS], code = {0};
        UNROLLED_FOR (int level = 0; level < LEVELS; level++) {
            code = take_level(pack, v, level, code, turns, keys, any_nan);
            KEEP_IN_REGISTER(code);
            /* The levels of a vector share out as many trees as it holds. */
            if (HAS_ONE_SUM) add_some(b, MIN((VECTOR_BYTES + level) / LEVELS, 16), n_rows);
        }
        codes[v] = code;
    }
#endif
}

/* Stores the totals of the rows that had the backlog, and gives it the rows from `row`. */
INLINE void change_rows(backlog *b, size_t row, int n_rows) {
    if (HAS_ONE_SUM && row != b->row)
        UNROLLED_FOR (int r = 0; r < n_rows; r++) {
            b->sums[b->row + r] = b->totals[r];
            b->totals[r] = b->sums[row + r];
        }
    b->row = row;
}

/* Sweeps rows `first` to `end` - 1, in tiles of `n_rows`. A pack's steps serve every tile while they are in
 * the cache. */
INLINE void sweep_tiles(size_t first, size_t end, int n_rows, const walk_key *keys, bool any_nan,
                        const features *x, sum_t *sums, int32_t *restrict entries, flight_scratch *s) {
    bytes codes[TILE_ROWS * PACK_VECTORS];
    backlog b = {.x = x, .sums = sums, .row = first};
    UNROLLED_FOR (int r = 0; r < n_rows; r++) b.totals[r] = sums[first + r];
    for (size_t pack = 0; pack * PACK_TREES < N_TREES; pack++)
        for (size_t row = first; row < end; row += n_rows) {
            KEEP_SCALAR(pack); /* or the compiler copies the pack's steps to the stack */
            sweep_pack(pack, keys + row * KEY_STRIDE, n_rows, any_nan, codes, &b);
            add_rest(&b, n_rows);
            UNROLLED_FOR (int i = 0; i < n_rows * PACK_VECTORS; i++) s->codes[i] = codes[i];
            change_rows(&b, row, n_rows);
            b.tree = pack * PACK_TREES, b.end = MIN(b.tree + PACK_TREES, N_TREES);
            b.codes = (const uint8_t *)s->codes;
            if (entries) note_entries(b.tree, b.end, b.codes, n_rows, entries + row * N_TREES);
        }
    add_rest(&b, n_rows);
    if (HAS_ONE_SUM)
        UNROLLED_FOR (int r = 0; r < n_rows; r++) sums[b.row + r] = b.totals[r];
}

/* Adds the leaves of `count` rows to their sums. If `entries` is set, [count][N_TREES] is also filled. */
OUTLINE void sweep(size_t count, const walk_key *keys, bool any_nan, const features *x, sum_t *sums,
                   int32_t *restrict entries, flight_scratch *s) {
    const size_t tiled = TILE_ROWS > 1 ? count - count % TILE_ROWS : 0;
    any_nan &= ANY_NAN_RIGHT;
    if (tiled) sweep_tiles(0, tiled, TILE_ROWS, keys, any_nan, x, sums, entries, s);
    if (tiled < count) sweep_tiles(tiled, count, 1, keys, any_nan, x, sums, entries, s);
}
