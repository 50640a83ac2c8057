/* The first half of the circuit: every distinct test of the forest, as a plane of the rows that go right.
 *
 * Plane 0 is empty, and stands in for tests that a tree lacks. Then come the tests of each scale,
 * those that send NaN right last, and then the set tests. */
#include "leaves.h"
#include "planes.h"

typedef struct {
    int32_t first, first_nan_right;
} test_range;

#define SCALE_TESTS ((const test_range *)scale_test_table)

/* Columns lie a little more than a block apart, so that they do not compete for cache sets. */
enum { COLUMN_STRIDE = BLOCK_ROWS + 16 };

typedef struct {
    float narrow[TILE][COLUMN_STRIDE] ALIGNED;
    double wide[TILE][COLUMN_STRIDE] ALIGNED;
    uint8_t ranks[BLOCK_ROWS] ALIGNED;
    bits classes[MAX_CLASSES * MAX_PARTS];
} test_scratch;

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

OUTLINE void load_columns(const features *x, int first, int count, test_scratch *s) {
    if (x->wide)
        copy_columns(x, true, first, count, s->wide);
    else
        copy_columns(x, false, first, count, s->narrow);
    for (int c = 0; x->wide && c < MIN(TILE, N_FEATURES); c++)
        for (int r = 0; r < count; r++) s->narrow[c][r] = (float)s->wide[c][r];
}

/* at_least[k] becomes the rows whose four-bit number is k or more. */
INLINE void make_thermometer(const bits digits[4], bits (*at_least)[MAX_PARTS], int part) {
    at_least[0][part] = ALL_ROWS, at_least[16][part] = NO_ROWS;
    UNROLLED_FOR (int digit = 3; digit >= 0; digit--) {
        const int step = 1 << digit;
        UNROLLED_FOR (int k = step; k < 16; k += 2 * step)
            at_least[k][part] = at_least[k + step][part] | (at_least[k - step][part] & digits[digit]);
    }
}

INLINE bits find_nan(const float *column, int count) {
    bits plane = NO_ROWS;
    for (int i = 0; i < 8 && i * VECTOR_BYTES < count; i++) {
        const floats *x = (const floats *)(column + i * VECTOR_BYTES);
        const ints is_nan[4] = {x[0] != x[0], x[1] != x[1], x[2] != x[2], x[3] != x[3]};
        plane |= (bits)(narrow_to_bytes(is_nan) & (uint8_t)(1 << i));
    }
    return plane;
}

#if N_SCALES
/* Test t holds for ranks of test_ranks[t] or more, which compares as two four-bit digits. */
INLINE void make_scale_tests(const test_range *range, const uint8_t *ranks, const float *column, int count,
                             int parts, bits *restrict tests) {
    bits low[17][MAX_PARTS], high[17][MAX_PARTS];
    for (int p = 0; p < parts; p++) {
        bits digits[8];
        UNROLLED_FOR (int i = 0; i < 8; i++) digits[i] = ((const bits *)ranks)[8 * p + i];
        transpose_bits(digits);
        make_thermometer(digits, low, p);
        make_thermometer(digits + 4, high, p);
    }
    for (size_t t = (size_t)range->first, end = (size_t)range[1].first; t < end; t++) {
        if (t == (size_t)range->first_nan_right)
            for (int p = 0; p < parts; p++) {
                const bits nan = find_nan(column + p * PART_ROWS, count - p * PART_ROWS);
                UNROLLED_FOR (int k = 1; k < 17; k++) high[k][p] |= nan;
            }
        const size_t upper = test_ranks[t] / 16, lower = test_ranks[t] % 16;
        UNROLLED_FOR (int p = 0; p < parts; p++)
            tests[t * parts + p] = high[upper + 1][p] | (high[upper][p] & low[lower][p]);
    }
}

OUTLINE void rank_scale(const scale *sc, int column, bool wide, int count, test_scratch *s) {
    rank_column(sc, s->narrow[column], ROUND_UP(count, VECTOR_BYTES), s->ranks);
    for (int r = 0; COMPARES_DOUBLES && wide && r < count; r++)
        s->ranks[r] = (uint8_t)corrected_rank(sc, s->ranks[r], s->wide[column][r]);
}

INLINE void make_numeric_tests(const features *x, int count, int parts, test_scratch *s, bits *tests) {
    /* Vectors run past the last row. What they find there is never used, but must be a number. */
    for (int c = 0; c < TILE; c++)
        memset(s->narrow[c] + count, 0, (size_t)(ROUND_UP(count, VECTOR_BYTES) - count) * sizeof(float));
    memset(s->ranks, 0, sizeof s->ranks);
    for (int i = 0, first = -TILE; i < N_SCALES; i++) {
        const scale *sc = SCALES + i;
        if (sc->feature >= first + TILE) {
            first = MAX(0, MIN(sc->feature, N_FEATURES - TILE));
            load_columns(x, first, count, s);
        }
        rank_scale(sc, sc->feature - first, x->wide, count, s);
        make_scale_tests(SCALE_TESTS + i, s->ranks, s->narrow[sc->feature - first], count, parts, tests);
    }
}
#endif

#if N_SET_FEATURES
/* Each class gets a plane, and a set is the union of its members' planes. */
INLINE void make_set_tests(const features *x, int count, int parts, test_scratch *s, bits *restrict tests) {
    for (int f = 0; f < N_SET_FEATURES; f++) {
        memset(s->classes, 0, (size_t)class_counts[f] * parts * sizeof(bits));
        for (int r = 0; r < count; r++)
            mark_row(s->classes + class_of(feature_at(x, r, set_features[f])) * parts, r);
        for (int32_t set = feature_sets[f]; set < feature_sets[f + 1]; set++) {
            bits rows[MAX_PARTS] = {NO_ROWS};
            for (int32_t i = member_starts[set]; i < member_starts[set + 1]; i++)
                UNROLLED_FOR (int p = 0; p < parts; p++) rows[p] |= s->classes[set_members[i] * parts + p];
            UNROLLED_FOR (int p = 0; p < parts; p++)
                tests[(size_t)(FIRST_SET_TEST + set) * parts + p] = rows[p];
        }
    }
}
#endif

OUTLINE void make_tests(const features *x, int count, int parts, test_scratch *s, bits *tests) {
    (void)x, (void)count, (void)s;
    for (int p = 0; p < parts; p++) tests[p] = NO_ROWS;
#if N_SCALES
    make_numeric_tests(x, count, parts, s, tests);
#endif
#if N_SET_FEATURES
    make_set_tests(x, count, parts, s, tests);
#endif
}
