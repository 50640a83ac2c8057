/* Primitives for any CPU, with SSE2 where it is there. See simd.h. */
#include "transpose_128.h"

#define LOOK_UP_REACH 0

/* No kernel calls these without HAS_LOOK_UP. They say what the others must equal. */
INLINE bytes pick_by_top_bit(bytes flags, bytes if_clear, bytes if_set) {
    return if_clear ^ ((if_clear ^ if_set) & (bytes)(flags > 127));
}

INLINE bytes look_up(const uint8_t *table, int size, bytes index) {
    for (int i = 0; i < VECTOR_BYTES; i++) index[i] = index[i] < size ? table[index[i]] : 0;
    return index;
}

INLINE void unzip(bytes a, bytes b, bytes *even, bytes *odd) {
    for (int i = 0; i < VECTOR_BYTES; i++) {
        const bytes from = 2 * i < VECTOR_BYTES ? a : b;
        (*even)[i] = from[2 * i % VECTOR_BYTES], (*odd)[i] = from[2 * i % VECTOR_BYTES + 1];
    }
}

INLINE void zip_lanes(bytes a, bytes b, bytes *low, bytes *high) {
    for (int i = 0; i < VECTOR_BYTES; i++) {
        const bytes from = i % 2 ? b : a;
        (*low)[i] = from[i / 2], (*high)[i] = from[8 + i / 2];
    }
}

INLINE signed_bytes saturated_difference(signed_bytes a, signed_bytes b) {
    for (int i = 0; i < VECTOR_BYTES; i++) a[i] = (int8_t)MAX(INT8_MIN, MIN(a[i] - b[i], INT8_MAX));
    return a;
}

#ifdef __SSE2__
#include <emmintrin.h>

INLINE bytes narrow_to_bytes(const ints v[4]) {
    __m128i low = _mm_packs_epi32((__m128i)v[0], (__m128i)v[1]);
    return (bytes)_mm_packs_epi16(low, _mm_packs_epi32((__m128i)v[2], (__m128i)v[3]));
}

INLINE unsigned count_below(const float *cuts, float x) {
    const floats *four = (const floats *)cuts;
    const ints below[4] = {four[0] < x, four[1] < x, four[2] < x, four[3] < x};
    return (unsigned)__builtin_ctz(~(unsigned)_mm_movemask_epi8((__m128i)narrow_to_bytes(below)));
}

#else

INLINE bytes narrow_to_bytes(const ints v[4]) {
    bytes narrow = {0};
    UNROLLED_FOR (int i = 0; i < VECTOR_BYTES; i++) narrow[i] = (uint8_t)v[i / FLOAT_LANES][i % FLOAT_LANES];
    return narrow;
}

INLINE unsigned count_below(const float *cuts, float x) {
    const floats *four = (const floats *)cuts;
    const ints minus = (four[0] < x) + (four[1] < x) + (four[2] < x) + (four[3] < x);
    return (unsigned)-(minus[0] + minus[1] + minus[2] + minus[3]);
}

#endif
