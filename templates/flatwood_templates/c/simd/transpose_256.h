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

INLINE void transpose_doubles(const double *from, int64_t from_stride, double *to, int64_t to_stride) {
    UNROLLED_FOR (int r = 0; r < TILE; r += 4)
        UNROLLED_FOR (int c = 0; c < TILE; c += 2) {
            const double *corner = from + r * from_stride + c;
            __m256d even = _mm256_castps_pd(load_halves(corner, corner + 2 * from_stride));
            __m256d odd = _mm256_castps_pd(load_halves(corner + from_stride, corner + 3 * from_stride));
            _mm256_storeu_pd(to + c * to_stride + r, _mm256_unpacklo_pd(even, odd));
            _mm256_storeu_pd(to + (c + 1) * to_stride + r, _mm256_unpackhi_pd(even, odd));
        }
}
