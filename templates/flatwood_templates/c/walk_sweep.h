/* Finds leaves in small trees, with a tree in each byte of a vector. It tries every split, but on
 * SWEEP_TREES trees at once. A walk's exit is the code of its leaf.
 *
 * A lane holds the code of the leftmost leaf that its row can still reach. The splits come parents first,
 * so the row is at a split just if that is the split's own leftmost leaf. Going left changes nothing. */
#include "byte_keys.h"

typedef uint8_t walk_key, walk_exit;

typedef struct {
    walk_exit exits[FLIGHT];
} flight_scratch;

enum { SWEEP_VECTORS = SWEEP_TREES / VECTOR_BYTES };
enum { KEY_STRIDE = ROUND_UP(N_BYTE_KEYS, CACHE_LINE) };

/* One split of each of SWEEP_TREES trees. */
typedef struct {
    bytes key[SWEEP_VECTORS];
    signed_bytes threshold[SWEEP_VECTORS];
    bytes change[SWEEP_VECTORS]; /* the bits of the code that going right flips */
#if !SYMMETRIC_TREES             /* where every row is at every split */
    bytes leftmost[SWEEP_VECTORS];
#endif
} sweep_step;

/* Returns whether the row holds NaN. */
INLINE bool make_row_keys(const void *restrict row, bool wide, walk_key *restrict keys) {
    bool any_nan = false;
#if N_SCALES
    for (int i = 0; i < N_SCALES; i++) {
        const double x = value_at(row, wide, SCALES[i].feature);
        const bool is_nan = ANY_NAN_RIGHT && isnan(x);
        keys[i] = (walk_key)(LOWEST_KEY + (int)rank_of(SCALES + i, x, wide) - is_nan);
        any_nan |= is_nan;
    }
#endif
#if N_SETS
    for (int i = 0; i < N_SETS; i++) {
        const int8_t key = key_of_set(i, &(features){row, wide, 0, 1}, 0);
        keys[N_SCALES + i] = (walk_key)key;
        any_nan |= key == NAN_KEY;
    }
#endif
    return ANY_NAN_RIGHT && any_nan;
}

INLINE void sweep(int unit, const walk_key *restrict keys, bool any_nan, walk_exit *restrict exits) {
    bytes codes[SWEEP_VECTORS] = {{0}};
    for (size_t i = sweep_starts[unit], end = sweep_starts[unit + 1]; i < end; i++) {
        const sweep_step *step = (const sweep_step *)sweep_table + i;
        UNROLLED_FOR (int v = 0; v < SWEEP_VECTORS; v++) {
            const signed_bytes key = (signed_bytes)look_up(keys, N_BYTE_KEYS, step->key[v]);
            signed_bytes turns = key > step->threshold[v];
            if (any_nan) turns |= key < ((const signed_bytes *)sweep_floors)[i * SWEEP_VECTORS + v];
            bytes change = (bytes)turns & step->change[v];
#if !SYMMETRIC_TREES
            change &= (bytes)(codes[v] == step->leftmost[v]);
#endif
            codes[v] ^= change;
        }
    }
    UNROLLED_FOR (int v = 0; v < SWEEP_VECTORS; v++) ((loose_bytes *)exits)[v] = codes[v];
}

/* So few, that their leaves are added while the next ones are found. */
INLINE int trees_at_once(int n_rows) { return (void)n_rows, SWEEP_TREES; }

INLINE void find_exits(const flight *f, bool any_nan, flight_scratch *s) {
    for (int r = 0; r < f->n_rows; r++)
        sweep(f->first_tree / SWEEP_TREES, (const walk_key *)f->keys + r * KEY_STRIDE, any_nan,
              s->exits + r * f->n_trees);
}

INLINE size_t entry_at(int tree, walk_exit exit) { return (size_t)leaf_starts[tree] + exit; }
