/* Finds a block's leaf codes in symmetric trees, where each level's test is one bit of the code. With so
 * few tests, comparing a byte for each row costs less than making planes and turning them back. */
#include "byte_keys.h"
#include "circuit_block.h"

#ifndef FLATWOOD_MODEL                  /* Parameters, with examples for editors. */
extern const any_integer level_keys[];  /* [N_TREES][LEVELS] */
extern const int8_t level_thresholds[]; /* [N_TREES][LEVELS] */
extern const int8_t level_floors[];     /* [N_TREES][LEVELS] */
#endif

typedef struct {
    column_scratch columns;
    signed_bytes keys[(size_t)MAX(N_BYTE_KEYS, 1) * BLOCK_ROWS / VECTOR_BYTES]; /* [N_BYTE_KEYS][vectors] */
} code_scratch;

OUTLINE void start_block(const features *x, int count, code_scratch *s) {
    const size_t n_vectors = vectors_for(count);
    signed_bytes *keys = s->keys;
    memset(keys, 0, n_vectors * VECTOR_BYTES); /* levels that a tree lacks read these, if nothing else does */
    if (N_SCALES) start_ranking(count, &s->columns);
    for (int i = 0; i < N_SCALES; i++, keys += n_vectors) {
        const ranking rows = rank_scale(i, x, count, &s->columns);
        for (size_t v = 0; v < n_vectors; v++) {
            const bytes is_nan = ANY_NAN_RIGHT && rows.nans ? rows.nans[v] : (bytes){0};
            keys[v] = (signed_bytes)(rows.ranks[v] + (uint8_t)LOWEST_KEY + is_nan);
        }
    }
    for (int i = 0; i < N_SETS; i++, keys += n_vectors) {
        keys[n_vectors - 1] = (signed_bytes){0};
        for (int r = 0; r < count; r++) ((int8_t *)keys)[r] = key_of_set(i, x, r);
    }
}

INLINE void find_tree_codes(int tree, int count, code_scratch *s, codes *restrict to) {
    const size_t n_vectors = vectors_for(count);
    const signed_bytes *keys[LEAF_BITS];
    signed_bytes thresholds[LEAF_BITS], floors[LEAF_BITS];
    UNROLLED_FOR (int bit = 0; bit < LEAF_BITS; bit++) {
        const size_t level = (size_t)tree * LEAF_BITS + bit;
        keys[bit] = s->keys + level_keys[level] * n_vectors;
        thresholds[bit] = (signed_bytes){0} + level_thresholds[level];
        floors[bit] = (signed_bytes){0} + level_floors[level];
    }
    for (size_t v = 0; v < n_vectors; v++) {
        bytes code[2] = {{0}};
        UNROLLED_FOR (int bit = LEAF_BITS - 1; bit >= 0; bit--) {
            bytes *half = code + bit / 8;
            const uint8_t turn = (uint8_t)(1 << bit % 8);
            *half = add_if_greater(keys[bit][v], thresholds[bit], *half, turn);
            if (ANY_NAN_RIGHT) *half = add_if_greater(floors[bit], keys[bit][v], *half, turn);
        }
        store_codes(code[0], code[1], 0, VECTOR_BYTES, to->of_row + v * VECTOR_BYTES);
    }
}

OUTLINE void find_codes(int first, int n_trees, int count, code_scratch *s, codes *to) {
    for (int g = 0; g < n_trees; g++) find_tree_codes(first + g, count, s, to + g);
}
