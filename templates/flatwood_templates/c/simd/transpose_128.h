/* Transposes for 128-bit vectors, which need no intrinsics. See simd.h. */
#include "vectors.h"

#ifdef __clang__
#define SHUFFLE(mask_type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(mask_type, a, b, ...) __builtin_shuffle(a, b, (mask_type){__VA_ARGS__})
#endif

INLINE void transpose_floats(const float *from, int64_t from_stride, float *to, int64_t to_stride) {
    typedef LOOSE_VECTOR(float, 16) four;
    for (int r = 0; r < TILE; r += 4)
        for (int c = 0; c < TILE; c += 4) {
            floats row[4];
            UNROLLED_FOR (int i = 0; i < 4; i++) row[i] = *(const four *)(from + (r + i) * from_stride + c);
            floats low[2] = {SHUFFLE(ints, row[0], row[1], 0, 4, 1, 5),
                             SHUFFLE(ints, row[2], row[3], 0, 4, 1, 5)};
            floats high[2] = {SHUFFLE(ints, row[0], row[1], 2, 6, 3, 7),
                              SHUFFLE(ints, row[2], row[3], 2, 6, 3, 7)};
            *(four *)(to + c * to_stride + r) = SHUFFLE(ints, low[0], low[1], 0, 1, 4, 5);
            *(four *)(to + (c + 1) * to_stride + r) = SHUFFLE(ints, low[0], low[1], 2, 3, 6, 7);
            *(four *)(to + (c + 2) * to_stride + r) = SHUFFLE(ints, high[0], high[1], 0, 1, 4, 5);
            *(four *)(to + (c + 3) * to_stride + r) = SHUFFLE(ints, high[0], high[1], 2, 3, 6, 7);
        }
}
