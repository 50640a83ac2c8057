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

#define HAS_LOOK_UP 1

INLINE bytes look_up(const uint8_t *table, int size, bytes index) {
    uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), (uint8x16_t)index);
    UNROLLED_FOR (int first = 64; first < size; first += 64)
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), (uint8x16_t)(index - (uint8_t)first));
    return (bytes)found;
}
