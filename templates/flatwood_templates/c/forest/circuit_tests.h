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

enum { AT_ONCE = 4 }; /* planes that are stored together, even past the end of their scale's */
enum { DIGIT = 16 };  /* ranks compare as two four-bit digits */

typedef struct {
    column_scratch columns;
    uint8_t classes[MAX_CLASSES * MAX_PLANE] ALIGNED;
    uint8_t planes[((size_t)N_TESTS + AT_ONCE) * MAX_PLANE] ALIGNED;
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

/* One part of a block's rows on one scale. */
typedef struct {
    bits low[DIGIT + 1], high[DIGIT + 1]; /* the thermometers of their ranks' digits */
    bits nan;
} digits;

/* The bytes of the `n` rows that become bit `i` of a part of `n` bytes. */
INLINE bits load_rows(const bytes *of_row, int n, int part, int i) {
    const loose_bytes *first = (const loose_bytes *)((const char *)of_row + (8 * part + i) * n);
    return (bits)first[0];
}

INLINE void read_digits(ranking rows, int n, int part, digits *d) {
    const uint64_t lowest_bits = 0x0101010101010101;
    bits planes[8];
    UNROLLED_FOR (int i = 0; i < 8; i++) planes[i] = load_rows(rows.ranks, n, part, i);
    transpose_bits(planes);
    make_thermometer(planes, d->low);
    make_thermometer(planes + 4, d->high);
    d->nan = NO_ROWS;
    for (int i = 0; ANY_NAN_RIGHT && rows.nans && i < 8; i++)
        d->nan |= load_rows(rows.nans, n, part, i) & lowest_bits << i;
}

/* Stores one part of scale `i`'s planes. Plane k has the rows whose rank is over k. */
INLINE void store_scale_tests(int size, int i, int part, const digits *d, bool any_nan,
                              uint8_t *restrict all_planes) {
    const scale_tests *tests = SCALE_TESTS + i;
    const size_t n_cuts = SCALES[i].n_cuts, parts = parts_in(size);
    uint8_t *planes = all_planes + (size_t)tests->first * size + part * VECTOR_BYTES;
    for (size_t first = 0; first < n_cuts; first += AT_ONCE) {
        const bits *high = d->high + first / DIGIT, *low = d->low + first % DIGIT;
        UNROLLED_FOR (int k = 0; k < AT_ONCE; k++)
            store_part(size, planes, (first + k) * parts, high[1] | (high[0] & low[k + 1]));
    }
    /* Without NaN, a cut's own plane is right as it is. */
    for (int k = tests->twins, end = any_nan ? tests[1].twins : tests->own; ANY_NAN_RIGHT && k < end; k++) {
        const size_t from = nan_cuts[k], to = k < tests->own ? n_cuts + k - tests->twins : from;
        store_part(size, planes, to * parts, load_part(size, planes, from * parts) | d->nan);
    }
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
    const int size = plane_size(count);
    memset(s->planes, 0, MAX_PLANE);
    if (N_SCALES) start_ranking(count, &s->columns);
    for (int i = 0; i < N_SCALES; i++) {
        const ranking rows = rank_scale(i, x, count, &s->columns);
        for (int part = 0; part < parts_in(size); part++) {
            digits d;
            read_digits(rows, part_size(size), part, &d);
            WITH_CONSTANT_SIZE(size, store_scale_tests, i, part, &d, rows.nans, s->planes);
        }
    }
    WITH_CONSTANT_SIZE(size, make_set_tests, x, count, s);
}
