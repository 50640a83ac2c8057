/* Makes the byte keys of one row. Its buckets are found for a vector of scales at once. */
#ifndef FLATWOOD_SWEEP_KEYS_H
#define FLATWOOD_SWEEP_KEYS_H

#include "byte_keys.h"

#ifndef FLATWOOD_MODEL                   /* Parameters, with examples for editors. */
#define PADDED_SCALES 16                 /* N_SCALES, up to whole vectors of floats */
#define N_PIVOTS 3                       /* of the longest scale */
extern const any_integer key_features[]; /* [PADDED_SCALES] */
extern const int32_t key_cuts[];         /* [PADDED_SCALES] each one's first, in scale_cuts */
extern const float key_pivots[];         /* [N_PIVOTS][PADDED_SCALES] */
#endif
STATIC_ASSERT(PADDED_SCALES >= MAX(N_SCALES, 1) && PADDED_SCALES % FLOAT_LANES == 0);

typedef uint8_t walk_key;

enum { KEY_STRIDE = ROUND_UP(N_BYTE_KEYS, CACHE_LINE) };

/* Returns whether the row holds NaN. */
INLINE bool make_row_keys(const void *restrict row, bool wide, walk_key *restrict keys) {
    enum { N_LANES = ROUND_UP(N_SCALES, FLOAT_LANES) };
    float x[PADDED_SCALES] ALIGNED;
    int32_t bucket[PADDED_SCALES] ALIGNED;     /* where each value's starts, in scale_cuts */
    int32_t lowest_key[PADDED_SCALES] ALIGNED; /* that of a value above none of the bucket's cuts */
#pragma GCC unroll 4
    for (int i = 0; i < N_LANES; i++) {
        size_t feature = key_features[i];
        KEEP_SCALAR(feature);
        x[i] = (float)value_at(row, wide, (int64_t)feature);
    }
    ints nans = {0};
#pragma GCC unroll 1
    for (int i = 0; i < N_LANES; i += FLOAT_LANES) {
        const floats values = *(floats *)(x + i);
        const ints is_nan = (values != values) & -ANY_NAN_RIGHT; /* -1 turns LOWEST_KEY into NAN_KEY */
        ints below = {0};
        UNROLLED_FOR (int k = 0; k < N_PIVOTS; k++)
            below -= values > *(const floats *)(key_pivots + k * PADDED_SCALES + i);
        *(ints *)(bucket + i) = below * BUCKET + *(const ints *)(key_cuts + i);
        *(ints *)(lowest_key + i) = below * BUCKET + LOWEST_KEY + is_nan;
        nans |= is_nan;
    }
    const float *cuts = scale_cuts;
    KEEP_SCALAR(cuts);
    UNROLLED_BY_2_FOR (int64_t i = 0; i < N_SCALES; i++) {
        unsigned above = count_below(cuts + bucket[i], x[i]);
        if (wide && COMPARES_DOUBLES) {
            const unsigned before = (unsigned)(bucket[i] - key_cuts[i]);
            above = corrected_rank(SCALES + i, before + above, value_at(row, wide, key_features[i])) - before;
        }
        keys[i] = (walk_key)((unsigned)lowest_key[i] + above);
    }
    uint64_t any_nan = 0;
    UNROLLED_FOR (int i = 0; i < DOUBLE_LANES; i++) any_nan |= ((bits)nans)[i];
    for (int i = 0; i < N_SETS; i++) {
        const int8_t key = key_of_set(i, &(features){row, wide, 0, 1}, 0);
        keys[N_SCALES + i] = (walk_key)key;
        any_nan |= key == NAN_KEY;
    }
    return ANY_NAN_RIGHT && any_nan;
}

#endif
