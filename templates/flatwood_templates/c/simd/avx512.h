/* Primitives for AVX-512 (F, BW, DQ and VL). See simd.h. */
#define VECTOR_BYTES 64
#include "transpose_256.h"

INLINE bytes narrow_to_bytes(const ints v[4]) {
    __m512i low = _mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]);
    __m512i by_lane = _mm512_packs_epi16(low, _mm512_packs_epi32((__m512i)v[2], (__m512i)v[3]));
    const ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (bytes)_mm512_permutexvar_epi32((__m512i)order, by_lane);
}

INLINE unsigned count_below(const float *cuts, float x) {
    return (unsigned)__builtin_popcount(
        _mm512_cmp_ps_mask(_mm512_load_ps(cuts), _mm512_set1_ps(x), _CMP_LT_OQ));
}

INLINE bytes shuffle(const uint8_t *sixteen, bytes index) {
    return (bytes)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(*(const __m128i *)sixteen), (__m512i)index);
}

INLINE bytes pick_by_top_bit(bytes flags, bytes if_clear, bytes if_set) {
    return (bytes)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)flags), (__m512i)if_clear,
                                         (__m512i)if_set);
}

#include "look_up.h"
