/* A block of rows in the circuit: its leaf codes, and its ranks, which are found scale after scale from a few
 * columns that are copied out of the rows at a time. */
#ifndef FLATWOOD_CIRCUIT_BLOCK_H
#define FLATWOOD_CIRCUIT_BLOCK_H

#include "rank_columns.h"
#include "shapes.h"
#include "splits.h"

STATIC_ASSERT(LEAF_BITS <= 16);

#if LEAF_BITS > 8
typedef uint16_t code_t;
typedef uint64_t four_codes;
#else
typedef uint8_t code_t;
typedef uint32_t four_codes;
#endif

enum { GROUP = 8 }; /* the trees whose codes are found before their leaves are added */

enum { LEAVES = 1 << LEAF_BITS, CODE_BYTES = sizeof(code_t), CODE_BITS = 8 * CODE_BYTES };

/* Each row's leaf code in one tree. */
typedef struct {
    code_t of_row[BLOCK_ROWS] ALIGNED;
} codes;

/* Stores the codes in `n` lanes, from lane `first`. `high` counts only if codes have two bytes. */
INLINE void store_codes(bytes low, bytes high, size_t first, size_t n, code_t *to) {
    typedef VECTOR(code_t, VECTOR_BYTES * CODE_BYTES) code_vector;
    code_vector both = __builtin_convertvector(low, code_vector);
    if (CODE_BYTES == 2) both |= __builtin_convertvector(high, code_vector) << (CODE_BITS - 8);
    memcpy(to, (const code_t *)&both + first, n * CODE_BYTES);
}

/* Columns lie a little more than a block apart, so that they do not compete for cache sets. */
enum { COLUMN_STRIDE = BLOCK_ROWS + 16 };

typedef struct {
    float values[TILE][COLUMN_STRIDE] ALIGNED;
    band band;
    int first; /* the feature in column 0 */
} column_scratch;

INLINE void transpose_tile(const void *from, bool wide, int64_t stride, float *to) {
    float rounded[TILE][TILE] ALIGNED;
    if (wide)
        UNROLLED_FOR (int r = 0; r < TILE; r++)
            for (int c = 0; c < TILE; c++) rounded[r][c] = (float)value_at(from, wide, r * stride + c);
    transpose_floats(wide ? rounded[0] : from, wide ? TILE : stride, to, COLUMN_STRIDE);
}

/* Copies up to TILE features, from `first`, into columns of floats. */
INLINE void copy_columns(const features *x, bool wide, int first, int count,
                         float (*restrict to)[COLUMN_STRIDE]) {
    const int width = MIN(TILE, N_FEATURES);
    const void *from = address_of(x->values, wide, first * x->column_stride);
    if (x->column_stride != 1) {
        for (int c = 0; c < width; c++)
            for (int r = 0; r < count; r++) to[c][r] = (float)value_at(from, wide, c * x->column_stride + r);
        return;
    }
    int r = 0;
    for (const int64_t stride = x->row_stride; width == TILE && r + TILE <= count; r += TILE) {
        /* Hardware does not foresee reads that jump from row to row, so fetch each row's next columns. */
        UNROLLED_FOR (int i = r; i < r + TILE; i++)
            __builtin_prefetch((const char *)address_of(from, wide, i * stride) + 3 * CACHE_LINE / 2, 0, 2);
        transpose_tile(address_of(from, wide, r * stride), wide, stride, to[0] + r);
    }
    for (; r < count; r++)
        for (int c = 0; c < width; c++) to[c][r] = (float)value_at(from, wide, r * x->row_stride + c);
}

OUTLINE void load_columns(const features *x, int first, int count, column_scratch *s) {
    s->first = first;
    if (x->wide)
        copy_columns(x, true, first, count, s->values);
    else
        copy_columns(x, false, first, count, s->values);
}

INLINE size_t vectors_for(int count) { return ((size_t)count + VECTOR_BYTES - 1) / VECTOR_BYTES; }

/* Vectors run past the last row. What they find there reaches no score, but it does pick leaves to load, so
 * it must be defined. */
INLINE void start_ranking(int count, column_scratch *s) {
    s->first = -TILE; /* no column is loaded */
    s->band.end = 0, s->band.n_vectors = vectors_for(count);
    memset(s->band.ranks, 0, sizeof s->band.ranks);
    memset(s->band.nans, 0, sizeof s->band.nans);
    for (int c = 0; c < TILE; c++)
        memset(s->values[c] + count, 0, (size_t)(ROUND_UP(count, VECTOR_BYTES) - count) * sizeof(float));
}

/* Ranks the scales that follow the band's, as many as it holds and one tile of columns serves. */
OUTLINE void rank_next_band(const features *x, int count, column_scratch *s) {
    band *b = &s->band;
    b->first = b->end, b->most_nodes = 0;
    if (SCALES[b->first].feature >= s->first + TILE)
        load_columns(x, MAX(0, MIN(SCALES[b->first].feature, N_FEATURES - TILE)), count, s);
    for (size_t used = b->n_vectors;
         used <= BLOCK_VECTORS && b->end < N_SCALES && SCALES[b->end].feature < s->first + TILE;
         used += b->n_vectors)
        add_scale(s->values[SCALES[b->end].feature - s->first], count, b);
    if (b->most_nodes) search_band(b);
    for (int i = b->first; COMPARES_DOUBLES && x->wide && i < b->end; i++)
        correct_ranks(SCALES + i, (const double *)x->values + SCALES[i].feature * x->column_stride,
                      x->row_stride, count, (uint8_t *)(b->ranks + (i - b->first) * b->n_vectors));
}

/* A block's rows on one scale. `nans` has all ones for each that is NaN, or is null if none is or no split
 * cares. */
typedef struct {
    const bytes *ranks, *nans;
} ranking;

/* Scales must come in order. */
INLINE ranking rank_scale(int i, const features *x, int count, column_scratch *s) {
    const band *b = &s->band;
    if (i == b->end) rank_next_band(x, count, s);
    const size_t place = (size_t)(i - b->first), start = place * b->n_vectors;
    return (ranking){b->ranks + start, b->any_nan[place] ? b->nans + start : NULL};
}

#endif
