/* Primitives for 64-bit Arm. See simd.h. */
#include <arm_neon.h>

#include "transpose_128.h"

INLINE bytes narrow_to_bytes(const ints v[4]) {
    uint16x8_t low = vuzp1q_u16((uint16x8_t)v[0], (uint16x8_t)v[1]);
    uint16x8_t high = vuzp1q_u16((uint16x8_t)v[2], (uint16x8_t)v[3]);
    return (bytes)vuzp1q_u8((uint8x16_t)low, (uint8x16_t)high);
}

INLINE unsigned count_below(const float *cuts, float x) {
    const floats *four = (const floats *)cuts;
    return (unsigned)-vaddvq_s32(
        (int32x4_t)(((four[0] < x) + (four[1] < x)) + ((four[2] < x) + (four[3] < x))));
}

INLINE bytes pick_by_top_bit(bytes flags, bytes if_clear, bytes if_set) {
    return (bytes)vbslq_u8(vcltzq_s8((int8x16_t)flags), (uint8x16_t)if_set, (uint8x16_t)if_clear);
}

#define LOOK_UP_REACH 64

INLINE bytes look_up(const uint8_t *table, int size, bytes index) {
    if (size <= 16) return (bytes)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)index);
    if (size <= 32) return (bytes)vqtbl2q_u8(vld1q_u8_x2(table), (uint8x16_t)index);
    uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), (uint8x16_t)index);
    UNROLLED_FOR (int first = 64; first < size; first += 64)
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), (uint8x16_t)(index - (uint8_t)first));
    return (bytes)found;
}

INLINE void unzip(bytes a, bytes b, bytes *even, bytes *odd) {
    *even = (bytes)vuzp1q_u8((uint8x16_t)a, (uint8x16_t)b);
    *odd = (bytes)vuzp2q_u8((uint8x16_t)a, (uint8x16_t)b);
}

INLINE void zip_lanes(bytes a, bytes b, bytes *low, bytes *high) {
    *low = (bytes)vzip1q_u8((uint8x16_t)a, (uint8x16_t)b);
    *high = (bytes)vzip2q_u8((uint8x16_t)a, (uint8x16_t)b);
}

INLINE signed_bytes saturated_difference(signed_bytes a, signed_bytes b) {
    return (signed_bytes)vqsubq_s8((int8x16_t)a, (int8x16_t)b);
}
