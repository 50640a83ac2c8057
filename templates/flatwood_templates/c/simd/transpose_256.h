/* Transposes for AVX2 and above. Loading half vectors does the step that crosses lanes. See simd.h. */
#include "intrinsics_x86.h"

INLINE __m256 load_halves(const void *low, const void *high) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(low)), _mm_loadu_ps(high), 1);
}

INLINE void transpose_floats(const float *from, int64_t from_stride, float *to, int64_t to_stride) {
    UNROLLED_FOR (int c = 0; c < TILE; c += 4) {
        __m256 row[4];
        UNROLLED_FOR (int i = 0; i < 4; i++)
            row[i] = load_halves(from + i * from_stride + c, from + (i + 4) * from_stride + c);
        __m256 low[2] = {_mm256_unpacklo_ps(row[0], row[1]), _mm256_unpacklo_ps(row[2], row[3])};
        __m256 high[2] = {_mm256_unpackhi_ps(row[0], row[1]), _mm256_unpackhi_ps(row[2], row[3])};
        _mm256_storeu_ps(to + c * to_stride, _mm256_shuffle_ps(low[0], low[1], 0x44));
        _mm256_storeu_ps(to + (c + 1) * to_stride, _mm256_shuffle_ps(low[0], low[1], 0xee));
        _mm256_storeu_ps(to + (c + 2) * to_stride, _mm256_shuffle_ps(high[0], high[1], 0x44));
        _mm256_storeu_ps(to + (c + 3) * to_stride, _mm256_shuffle_ps(high[0], high[1], 0xee));
    }
}
