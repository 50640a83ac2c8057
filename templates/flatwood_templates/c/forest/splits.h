/* What the splits of a forest test: a number against a threshold, or a category against a set. Plain C99. */
#ifndef FLATWOOD_SPLITS_H
#define FLATWOOD_SPLITS_H

#include "../steps/columns.h"

#ifndef FLATWOOD_MODEL               /* Parameters, with examples for editors. */
typedef float threshold_t;           /* what numbers are compared in */
#define ANY_NAN_RIGHT 1              /* some split sends NaN right */
#define N_SET_FEATURES 1             /* the features that hold categories */
extern const int32_t set_features[]; /* [N_SET_FEATURES] ascending */
extern const int32_t class_counts[]; /* [N_SET_FEATURES] */
extern const uint32_t set_bits[];    /* see has_bit */
#endif
STATIC_ASSERT(N_SET_FEATURES <= N_FEATURES);

/* A category feature holds a class: 1 for values in none of its sets, and 2 or more for the others. */
INLINE uint32_t class_of(double feature) { return isnan(feature) ? 0 : (uint32_t)feature; }

/* A set is the run of set_bits from its offset, one bit for each class. */
INLINE bool has_bit(uint32_t position) { return set_bits[position / 32] >> position % 32 & 1; }

#endif
