/* A block of rows in the circuit: its leaf codes, and its ranks, which are found scale after scale from a few
 * columns that are copied out of the rows at a time. */
#include "planes.h"
#include "ranks.h"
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

enum { LEAVES = 1 << LEAF_BITS, CODE_BYTES = sizeof(code_t), CODE_BITS = 8 * CODE_BYTES };

/* Each row's leaf code in one tree. */
typedef struct {
    code_t of_row[BLOCK_ROWS] ALIGNED;
} codes;

/* Stores the codes of VECTOR_BYTES rows. `high` counts only if codes have two bytes. */
INLINE void store_codes(bytes low, bytes high, size_t vector, codes *to) {
    typedef VECTOR(code_t, VECTOR_BYTES * CODE_BYTES) code_vector;
    code_vector *stored = (code_vector *)to->of_row + vector;
    *stored = __builtin_convertvector(low, code_vector);
    if (CODE_BYTES == 2) *stored |= __builtin_convertvector(high, code_vector) << (CODE_BITS - 8);
}

/* Columns lie a little more than a block apart, so that they do not compete for cache sets. */
enum { COLUMN_STRIDE = BLOCK_ROWS + 16 };

typedef struct {
    float narrow[TILE][COLUMN_STRIDE] ALIGNED;
    double wide[TILE][COLUMN_STRIDE] ALIGNED;
    int first; /* the feature in column 0 */
} column_scratch;

/* Copies up to TILE features, from `first`, into columns of their own type. */
INLINE void copy_columns(const features *x, bool wide, int first, int count, void *to) {
    const int width = MIN(TILE, N_FEATURES);
    const void *from = address_of(x->values, wide, first * x->column_stride);
    int r = 0;
    if (x->column_stride != 1) {
        const size_t size = (size_t)count * (wide ? sizeof(double) : sizeof(float));
        for (int c = 0; c < width; c++)
            memcpy((void *)address_of(to, wide, c * COLUMN_STRIDE),
                   address_of(from, wide, c * x->column_stride), size);
        return;
    }
    for (const int64_t stride = x->row_stride; width == TILE && r + TILE <= count; r += TILE) {
        /* Hardware does not foresee reads that jump from row to row, so fetch each row's next columns. */
        UNROLLED_FOR (int i = r; i < r + TILE; i++)
            __builtin_prefetch((const char *)address_of(from, wide, i * stride) + 3 * CACHE_LINE / 2, 0, 2);
        if (wide)
            transpose_doubles((const double *)from + r * stride, stride, (double *)to + r, COLUMN_STRIDE);
        else
            transpose_floats((const float *)from + r * stride, stride, (float *)to + r, COLUMN_STRIDE);
    }
    for (; r < count; r++)
        for (int c = 0; c < width; c++)
            set_value(to, wide, c * COLUMN_STRIDE + r, value_at(from, wide, r * x->row_stride + c));
}

OUTLINE void load_columns(const features *x, int first, int count, column_scratch *s) {
    s->first = first;
    if (x->wide)
        copy_columns(x, true, first, count, s->wide);
    else
        copy_columns(x, false, first, count, s->narrow);
    for (int c = 0; x->wide && c < MIN(TILE, N_FEATURES); c++)
        for (int r = 0; r < count; r++) s->narrow[c][r] = (float)s->wide[c][r];
}

/* Vectors run past the last row. What they find there is never used, but must be a number. */
INLINE void start_ranking(int count, column_scratch *s) {
    s->first = -TILE;
    for (int c = 0; c < TILE; c++)
        memset(s->narrow[c] + count, 0, (size_t)(ROUND_UP(count, VECTOR_BYTES) - count) * sizeof(float));
}

/* Scales must come in order. Returns the scale's column. */
OUTLINE const float *rank_scale(const scale *sc, const features *x, int count, column_scratch *s,
                                uint8_t *restrict ranks) {
    if (sc->feature >= s->first + TILE)
        load_columns(x, MAX(0, MIN(sc->feature, N_FEATURES - TILE)), count, s);
    const int column = sc->feature - s->first;
    rank_column(sc, s->narrow[column], count, ranks);
    for (int r = 0; COMPARES_DOUBLES && x->wide && r < count; r++)
        ranks[r] = (uint8_t)corrected_rank(sc, ranks[r], s->wide[column][r]);
    return s->narrow[column];
}

/* All ones for each of VECTOR_BYTES values that is NaN. */
INLINE bytes find_nan(const float *column) {
    const floats *x = (const floats *)column;
    const ints is_nan[4] = {x[0] != x[0], x[1] != x[1], x[2] != x[2], x[3] != x[3]};
    return narrow_to_bytes(is_nan);
}
