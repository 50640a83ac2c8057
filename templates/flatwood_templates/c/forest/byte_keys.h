/* A row as one signed byte for each scale and then each category set, so that a vector makes many tests.
 *
 * A test has a threshold and a floor: keys above the one or below the other go right. Only NaN can be
 * below a floor. */
#ifndef FLATWOOD_BYTE_KEYS_H
#define FLATWOOD_BYTE_KEYS_H

#include "ranks.h"
#include "splits.h"

#ifndef FLATWOOD_MODEL               /* Parameters, with examples for editors. */
#define N_SETS 2                     /* that some split tests */
extern const int32_t set_columns[];  /* [N_SETS] each one's feature */
extern const uint32_t set_offsets[]; /* [N_SETS] in set_bits */
#endif

enum { N_BYTE_KEYS = N_SCALES + N_SETS, NAN_KEY = INT8_MIN, LOWEST_KEY = NAN_KEY + 1 };

INLINE int8_t key_of_set(int set, const features *x, int row) {
    const uint32_t class = class_of(feature_at(x, row, set_columns[set]));
    return (int8_t)(LOWEST_KEY + has_bit(set_offsets[set] + class) - !class);
}

#endif
