/* Primitives for AVX2. See simd.h. */
#define VECTOR_BYTES 32
#include "transpose_256.h"

INLINE bytes narrow_to_bytes(const ints v[4]) {
    __m256i low = _mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]);
    __m256i by_lane = _mm256_packs_epi16(low, _mm256_packs_epi32((__m256i)v[2], (__m256i)v[3]));
    return (bytes)_mm256_permutevar8x32_epi32(by_lane, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE unsigned count_below(const float *cuts, float x) {
    const floats *eight = (const floats *)cuts;
    __m256i below = _mm256_packs_epi32((__m256i)(eight[0] < x), (__m256i)(eight[1] < x));
    return (unsigned)__builtin_popcount((unsigned)_mm256_movemask_epi8(below)) / 2;
}

INLINE bytes shuffle(const uint8_t *sixteen, bytes index) {
    return (bytes)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(*(const __m128i *)sixteen), (__m256i)index);
}

INLINE bytes pick_by_top_bit(bytes flags, bytes if_clear, bytes if_set) {
    return (bytes)_mm256_blendv_epi8((__m256i)if_clear, (__m256i)if_set, (__m256i)flags);
}

#include "look_up.h"
