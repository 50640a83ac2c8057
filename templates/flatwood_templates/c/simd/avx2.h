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

INLINE bytes pick_by_top_bit(bytes flags, bytes if_clear, bytes if_set) {
    return (bytes)_mm256_blendv_epi8((__m256i)if_clear, (__m256i)if_set, (__m256i)flags);
}

#define LOOK_UP_REACH 16

INLINE bytes shuffle(const uint8_t *sixteen, bytes index) {
    const __m256i both = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)sixteen));
    return (bytes)_mm256_shuffle_epi8(both, (__m256i)index);
}

/* Each bit of the index above the fourth picks one of two shuffles' results. */
INLINE bytes look_up(const uint8_t *table, int size, bytes index) {
    const int n_pieces = (size + 15) / 16;
    /* A shuffle ignores all higher bits but the top one. */
    const bytes low = index & (uint8_t)(size > 128 ? 15 : 255);
    bytes found[16];
    UNROLLED_FOR (int i = n_pieces - 1; i >= 0; i--) {
        found[i] = shuffle(table + 16 * i, low);
        UNROLLED_FOR (int bit = 0; bit < 4; bit++)
            if (i % (2 << bit) == 0 && i + (1 << bit) < n_pieces)
                found[i] =
                    pick_by_top_bit((bytes)((bits)index << (3 - bit)), found[i], found[i + (1 << bit)]);
    }
    return found[0];
}

INLINE void unzip(bytes a, bytes b, bytes *even, bytes *odd) {
    static const uint8_t evens_first[16] = {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15};
    const __m256i order = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)evens_first));
    const __m256i low = _mm256_shuffle_epi8(_mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x20), order);
    const __m256i high = _mm256_shuffle_epi8(_mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x31), order);
    *even = (bytes)_mm256_unpacklo_epi64(low, high);
    *odd = (bytes)_mm256_unpackhi_epi64(low, high);
}

INLINE void zip_lanes(bytes a, bytes b, bytes *low, bytes *high) {
    *low = (bytes)_mm256_unpacklo_epi8((__m256i)a, (__m256i)b);
    *high = (bytes)_mm256_unpackhi_epi8((__m256i)a, (__m256i)b);
}

INLINE signed_bytes saturated_difference(signed_bytes a, signed_bytes b) {
    return (signed_bytes)_mm256_subs_epi8((__m256i)a, (__m256i)b);
}

INLINE bits load_first(const void *from, int size) {
    return (bits)(size == 16 ? _mm256_castsi128_si256(*(const __m128i *)from) : *(const __m256i *)from);
}

INLINE void store_first(void *to, bits v, int size) {
    if (size == 16)
        *(__m128i *)to = _mm256_castsi256_si128((__m256i)v);
    else
        *(bits *)to = v;
}

INLINE bool any_top_bit(bytes v) { return _mm256_movemask_epi8((__m256i)v); }
