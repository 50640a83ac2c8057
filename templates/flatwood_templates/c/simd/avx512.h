/* Primitives for AVX-512 (F, BW, DQ, VL and VBMI). See simd.h. */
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

INLINE bytes pick_by_top_bit(bytes flags, bytes if_clear, bytes if_set) {
    return (bytes)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)flags), (__m512i)if_clear,
                                         (__m512i)if_set);
}

#define LOOK_UP_REACH 128

INLINE bytes look_up(const uint8_t *table, int size, bytes index) {
    bytes found[2];
    UNROLLED_FOR (int first = 0; first < size; first += LOOK_UP_REACH) {
        const loose_bytes *part = (const loose_bytes *)(table + first);
        found[first / LOOK_UP_REACH] =
            (bytes)(size - first > VECTOR_BYTES
                        ? _mm512_permutex2var_epi8((__m512i)part[0], (__m512i)index, (__m512i)part[1])
                        : _mm512_permutexvar_epi8((__m512i)index, (__m512i)part[0]));
    }
    return size > LOOK_UP_REACH ? pick_by_top_bit(index, found[0], found[1]) : found[0];
}

INLINE void unzip(bytes a, bytes b, bytes *even, bytes *odd) {
    /* The bytes 0, 2, 4 and so on, eight to a word. */
    const bytes index = (bytes)((bits){0, 1, 2, 3, 4, 5, 6, 7} * 0x1010101010101010 + 0x0e0c0a0806040200);
    *even = (bytes)_mm512_permutex2var_epi8((__m512i)a, (__m512i)index, (__m512i)b);
    *odd = (bytes)_mm512_permutex2var_epi8((__m512i)a, (__m512i)(index + 1), (__m512i)b);
}

INLINE void zip_lanes(bytes a, bytes b, bytes *low, bytes *high) {
    *low = (bytes)_mm512_unpacklo_epi8((__m512i)a, (__m512i)b);
    *high = (bytes)_mm512_unpackhi_epi8((__m512i)a, (__m512i)b);
}

INLINE signed_bytes saturated_difference(signed_bytes a, signed_bytes b) {
    return (signed_bytes)_mm512_subs_epi8((__m512i)a, (__m512i)b);
}

INLINE bits load_first(const void *from, int size) {
    if (size == 16) return (bits)_mm512_castsi128_si512(*(const __m128i *)from);
    return size == 32 ? (bits)_mm512_castsi256_si512(*(const __m256i *)from) : *(const bits *)from;
}

INLINE void store_first(void *to, bits v, int size) {
    if (size == 16)
        *(__m128i *)to = _mm512_castsi512_si128((__m512i)v);
    else if (size == 32)
        *(__m256i *)to = _mm512_castsi512_si256((__m512i)v);
    else
        *(bits *)to = v;
}

INLINE bool any_top_bit(bytes v) { return _mm512_movepi8_mask((__m512i)v); }

INLINE bytes pick_if_equal(bytes a, bytes b, bytes if_so, bytes if_not) {
    return (bytes)_mm512_mask_blend_epi8(_mm512_cmpeq_epi8_mask((__m512i)a, (__m512i)b), (__m512i)if_not,
                                         (__m512i)if_so);
}

INLINE bytes pick_if_greater(signed_bytes a, signed_bytes b, bytes if_so, bytes if_not) {
    return (bytes)_mm512_mask_blend_epi8(_mm512_cmpgt_epi8_mask((__m512i)a, (__m512i)b), (__m512i)if_not,
                                         (__m512i)if_so);
}

INLINE bytes add_if_greater(signed_bytes a, signed_bytes b, bytes sum, uint8_t term) {
    return pick_if_greater(a, b, sum + term, sum);
}
