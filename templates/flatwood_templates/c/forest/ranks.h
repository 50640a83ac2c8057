/* A value's rank is the number of cuts below it, so `x > cut[k]` is `rank > k`. NaN has rank 0.
 *
 * A scale is up to 254 of one feature's thresholds; a feature with more has several scales. The cuts
 * are searched as floats, rounded down, which is exact for a float. A double's rank is then corrected
 * against the model's own thresholds. */
#ifndef FLATWOOD_RANKS_H
#define FLATWOOD_RANKS_H

#include "../simd/simd.h"

#ifndef FLATWOOD_MODEL              /* Parameters, with examples for editors. */
#define N_SCALES 8                  /* 0 if no kernel needs ranks */
#define COMPARES_DOUBLES 1          /* the thresholds are doubles */
extern const int32_t scale_table[]; /* [N_SCALES] of `scale`, in order of feature */
extern const float scale_cuts[];    /* as `scale` lays them out */
extern const double exact_cuts[];   /* the same before rounding, if COMPARES_DOUBLES */
#endif

enum { BUCKET = 16 };

typedef struct {
    int32_t feature, n_cuts;
    int32_t start; /* in scale_cuts and exact_cuts: BUCKET pivots, then the cuts, padded with +inf */
} scale;

#define SCALES ((const scale *)scale_table)

/* The last cut of each bucket. */
INLINE const float *pivots_of(const scale *s) { return scale_cuts + s->start; }
INLINE const float *cuts_of(const scale *s) { return scale_cuts + s->start + BUCKET; }

INLINE unsigned rank_in_bucket(const float *cuts, unsigned bucket, float x) {
    const size_t before = (size_t)bucket * BUCKET;
    return (unsigned)before + count_below(cuts + before, x);
}

/* The rank of a double, given that of the float nearest to it. */
INLINE unsigned corrected_rank(const scale *s, unsigned rank, double x) {
#if COMPARES_DOUBLES
    /* The entry before the first cut is NaN, and the one after the last is +inf: both stop the search. */
    const double *cuts = exact_cuts + s->start + BUCKET;
    ptrdiff_t at = rank;
    while (__builtin_expect(x > cuts[at], 0)) at++;
    while (__builtin_expect(x <= cuts[at - 1], 0)) at--;
    return (unsigned)at;
#else
    (void)s, (void)x;
    return rank;
#endif
}

INLINE unsigned rank_of(const scale *s, double x, bool wide) {
    const unsigned rank = rank_in_bucket(cuts_of(s), count_below(pivots_of(s), (float)x), (float)x);
    return wide ? corrected_rank(s, rank, x) : rank;
}

/* How many of `n_cuts` cuts lie below each of VECTOR_BYTES values. */
INLINE bytes count_across(const float *cuts, int n_cuts, const floats x[4]) {
    ints count[4] = {{0}};
    for (int k = 0; k < n_cuts; k++)
        UNROLLED_FOR (int i = 0; i < 4; i++) count[i] -= x[i] > cuts[k];
    return narrow_to_bytes(count);
}

/* Ranks a column of floats, which is padded to a multiple of VECTOR_BYTES. */
INLINE void rank_column(const scale *s, const float *restrict x, int count, uint8_t *restrict ranks) {
    enum { FEW_CUTS = 40 }; /* up to here, trying every cut on a vector of rows beats searching */
    const bool search = s->n_cuts > FEW_CUTS;
    const float *cuts = cuts_of(s), *tried = search ? pivots_of(s) : cuts;
    const int n_tried = search ? s->n_cuts / BUCKET : s->n_cuts;
    for (int r = 0; r < count; r += VECTOR_BYTES)
        *(bytes *)(ranks + r) = count_across(tried, n_tried, (const floats *)(x + r));
    if (!search) return;
    for (int r = 0; r < count; r += 8)
        UNROLLED_FOR (int i = r; i < r + 8; i++) ranks[i] = (uint8_t)rank_in_bucket(cuts, ranks[i], x[i]);
}

#endif
