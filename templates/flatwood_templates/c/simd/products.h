/* The dot products of one vector of 16-bit codes with a block of BLOCK_ITEMS vectors of 8-bit codes.
 *
 * The block is [N_PAIRS][BLOCK_ITEMS][2], so that each item's sum stays in a lane of its own. */
#include "../api/common.h"

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define N_PAIRS 8      /* of codes in a vector */
#define BLOCK_ITEMS 64
#endif
STATIC_ASSERT(BLOCK_ITEMS % 8 == 0);

#ifdef __AVX2__
#include <immintrin.h>

INLINE void multiply_block(const int16_t *one, const int8_t *block, int32_t *products) {
    enum { N_SUMS = BLOCK_ITEMS / 8 };
    __m256i sums[N_SUMS] = {0};
    for (int p = 0; p < N_PAIRS; p++, block += 2 * BLOCK_ITEMS) {
        int32_t pair;
        memcpy(&pair, one + 2 * p, sizeof pair);
#pragma GCC unroll 8
        for (int i = 0; i < N_SUMS; i++) {
            const __m256i widened = _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)block + i));
            sums[i] = _mm256_add_epi32(sums[i], _mm256_madd_epi16(widened, _mm256_set1_epi32(pair)));
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < N_SUMS; i++) _mm256_storeu_si256((__m256i *)products + i, sums[i]);
}
#else
INLINE void multiply_block(const int16_t *one, const int8_t *block, int32_t *restrict products) {
    memset(products, 0, BLOCK_ITEMS * sizeof *products);
    for (int p = 0; p < N_PAIRS; p++, block += 2 * BLOCK_ITEMS)
        for (int i = 0; i < BLOCK_ITEMS; i++)
            products[i] += one[2 * p] * block[2 * i] + one[2 * p + 1] * block[2 * i + 1];
}
#endif
