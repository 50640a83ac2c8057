/* Every distinct test of the forest, as a plane of the rows that go right.
 *
 * Plane 0 is empty, and stands in for tests that a tree lacks. Then each scale has a plane for each cut, and
 * a twin for each cut at which splits send NaN both ways. The set tests come last. */
#include "circuit_block.h"

#ifndef FLATWOOD_MODEL                   /* Parameters, with examples for editors. */
#define N_TESTS 500                      /* the planes, with the empty one */
#define FIRST_SET_TEST 490               /* or N_TESTS if there is none */
#define MAX_CLASSES 12                   /* of any category feature */
extern const int32_t scale_test_table[]; /* [N_SCALES + 1] of `scale_tests` */
extern const uint8_t nan_cuts[];         /* cuts at which NaN goes right */
extern const int32_t feature_sets[];     /* [N_SET_FEATURES + 1] where each one's set tests start */
extern const int32_t member_starts[];    /* [set tests + 1] */
extern const uint32_t set_members[];     /* the classes that go right */
#endif
STATIC_ASSERT(1 <= FIRST_SET_TEST && FIRST_SET_TEST <= N_TESTS);

typedef struct {
    int32_t first;      /* plane */
    int32_t twins, own; /* in nan_cuts: the cuts whose twins take NaN, and then those whose own planes do */
} scale_tests;

#define SCALE_TESTS ((const scale_tests *)scale_test_table)

enum { DIGIT = 16 }; /* ranks compare as two four-bit digits */

typedef struct {
    column_scratch columns;
    uint8_t classes[MAX_CLASSES * MAX_PLANE] ALIGNED;
    uint8_t planes[((size_t)N_TESTS + DIGIT) * MAX_PLANE] ALIGNED; /* a scale's are made DIGIT at a time */
} test_scratch;

/* at_least[k] becomes the rows whose digit is k or more. */
INLINE void make_thermometer(const bits digit[4], bits at_least[DIGIT + 1]) {
    at_least[0] = ALL_ROWS, at_least[DIGIT] = NO_ROWS;
    UNROLLED_FOR (int bit = 3; bit >= 0; bit--) {
        const int step = 1 << bit;
        UNROLLED_FOR (int k = step; k < DIGIT; k += 2 * step)
            at_least[k] = at_least[k + step] | (at_least[k - step] & digit[bit]);
    }
}

/* Plane k becomes the rows whose rank is over k. */
INLINE void make_cut_planes(int size, int n_cuts, const bytes *ranks, uint8_t *restrict planes) {
    const int parts = parts_in(size);
    bits low[MAX_PARTS][DIGIT + 1], high[MAX_PARTS][DIGIT + 1];
    for (int p = 0; p < parts; p++) {
        bits digits[8];
        UNROLLED_FOR (int i = 0; i < 8; i++) digits[i] = load_part(size, ranks, 8 * p + i);
        transpose_bits(digits);
        make_thermometer(digits, low[p]);
        make_thermometer(digits + 4, high[p]);
    }
    for (int upper = 0; upper * DIGIT < n_cuts; upper++, planes += DIGIT * size)
        UNROLLED_FOR (int k = 0; k < DIGIT; k++)
            UNROLLED_FOR (int p = 0; p < parts; p++)
                store_part(size, planes, k * parts + p,
                           high[p][upper + 1] | (high[p][upper] & low[p][k + 1]));
}

/* Makes the twins, and adds the rows of NaN, if there are any, to the planes that take them. */
INLINE void send_nan_right(int size, const scale_tests *tests, int n_cuts, const bytes *nans,
                           uint8_t *restrict planes) {
    const size_t parts = parts_in(size);
    for (size_t p = 0; p < parts; p++) {
        bits nan = NO_ROWS;
        if (nans)
            UNROLLED_FOR (int i = 0; i < 8; i++)
                nan |= load_part(size, nans, 8 * p + i) & (UINT64_MAX / 255 << i);
        const int end = nans ? tests[1].twins : tests->own;
        for (int i = tests->twins; i < end; i++) {
            const size_t from = nan_cuts[i], to = i < tests->own ? (size_t)(n_cuts + i - tests->twins) : from;
            store_part(size, planes, to * parts + p, load_part(size, planes, from * parts + p) | nan);
        }
    }
}

INLINE void make_scale_tests(int size, int i, ranking rows, test_scratch *s) {
    uint8_t *planes = s->planes + (size_t)SCALE_TESTS[i].first * size;
    make_cut_planes(size, SCALES[i].n_cuts, rows.ranks, planes);
    if (ANY_NAN_RIGHT) send_nan_right(size, SCALE_TESTS + i, SCALES[i].n_cuts, rows.nans, planes);
}

/* Each class gets a plane, and a set is the union of its members' planes. */
INLINE void make_set_tests(int size, const features *x, int count, test_scratch *s) {
    const size_t parts = parts_in(size);
    for (int f = 0; f < N_SET_FEATURES; f++) {
        memset(s->classes, 0, (size_t)class_counts[f] * size);
        for (int r = 0; r < count; r++)
            mark_row(size, s->classes + (size_t)class_of(feature_at(x, r, set_features[f])) * size, r);
        for (int32_t set = feature_sets[f]; set < feature_sets[f + 1]; set++) {
            bits rows[MAX_PARTS] = {NO_ROWS};
            for (int32_t i = member_starts[set]; i < member_starts[set + 1]; i++)
                UNROLLED_FOR (size_t p = 0; p < parts; p++)
                    rows[p] |= load_part(size, s->classes, set_members[i] * parts + p);
            UNROLLED_FOR (size_t p = 0; p < parts; p++)
                store_part(size, s->planes, (FIRST_SET_TEST + set) * parts + p, rows[p]);
        }
    }
}

OUTLINE void make_tests(const features *x, int count, test_scratch *s) {
    memset(s->planes, 0, MAX_PLANE);
    if (N_SCALES) start_ranking(count, &s->columns);
    for (int i = 0; i < N_SCALES; i++) {
        const ranking rows = rank_scale(i, x, count, &s->columns);
        WITH_PLANE_SIZE(count, make_scale_tests, i, rows, s);
    }
    WITH_PLANE_SIZE(count, make_set_tests, x, count, s);
}
