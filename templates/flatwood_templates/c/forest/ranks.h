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

#endif
