/* Every distinct test of the forest, as a plane of the rows that go right.
 *
 * Plane 0 is empty, and stands in for tests that a tree lacks. Then come the tests of each scale,
 * those that send NaN right last, and then the set tests. */
#include "circuit_block.h"

#ifndef FLATWOOD_MODEL                   /* Parameters, with examples for editors. */
#define N_TESTS 500                      /* the planes, with the empty one */
#define FIRST_SET_TEST 490               /* or N_TESTS if there is none */
#define MAX_CLASSES 12                   /* of any category feature */
extern const int32_t scale_test_table[]; /* [N_SCALES + 1] of `test_range` */
extern const uint8_t test_ranks[];       /* [FIRST_SET_TEST] the least rank that goes right */
extern const int32_t feature_sets[];     /* [N_SET_FEATURES + 1] where each one's set tests start */
extern const int32_t member_starts[];    /* [set tests + 1] */
extern const uint32_t set_members[];     /* the classes that go right */
#endif
STATIC_ASSERT(1 <= FIRST_SET_TEST && FIRST_SET_TEST <= N_TESTS);

typedef struct {
    int32_t first, first_nan_right;
} test_range;

#define SCALE_TESTS ((const test_range *)scale_test_table)

typedef struct {
    column_scratch columns;
    uint8_t ranks[BLOCK_ROWS] ALIGNED;
    bits classes[MAX_CLASSES * MAX_PARTS];
} test_scratch;

/* at_least[k] becomes the rows whose four-bit number is k or more. */
INLINE void make_thermometer(const bits digits[4], bits (*at_least)[MAX_PARTS], int part) {
    at_least[0][part] = ALL_ROWS, at_least[16][part] = NO_ROWS;
    UNROLLED_FOR (int digit = 3; digit >= 0; digit--) {
        const int step = 1 << digit;
        UNROLLED_FOR (int k = step; k < 16; k += 2 * step)
            at_least[k][part] = at_least[k + step][part] | (at_least[k - step][part] & digits[digit]);
    }
}

INLINE bits plane_of_nan(const float *column, int count) {
    bits plane = NO_ROWS;
    for (int i = 0; i < 8 && i * VECTOR_BYTES < count; i++)
        plane |= (bits)(find_nan(column + i * VECTOR_BYTES) & (uint8_t)(1 << i));
    return plane;
}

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
                const bits nan = plane_of_nan(column + p * PART_ROWS, count - p * PART_ROWS);
                UNROLLED_FOR (int k = 1; k < 17; k++) high[k][p] |= nan;
            }
        const size_t upper = test_ranks[t] / 16, lower = test_ranks[t] % 16;
        UNROLLED_FOR (int p = 0; p < parts; p++)
            tests[t * parts + p] = high[upper + 1][p] | (high[upper][p] & low[lower][p]);
    }
}

INLINE void make_numeric_tests(const features *x, int count, int parts, test_scratch *s, bits *tests) {
    start_ranking(count, &s->columns);
    memset(s->ranks, 0, sizeof s->ranks);
    for (int i = 0; i < N_SCALES; i++) {
        const float *column = rank_scale(SCALES + i, x, count, &s->columns, s->ranks);
        make_scale_tests(SCALE_TESTS + i, s->ranks, column, count, parts, tests);
    }
}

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

OUTLINE void make_tests(const features *x, int count, int parts, test_scratch *s, bits *tests) {
    for (int p = 0; p < parts; p++) tests[p] = NO_ROWS;
    if (N_SCALES) make_numeric_tests(x, count, parts, s, tests);
    make_set_tests(x, count, parts, s, tests);
}
