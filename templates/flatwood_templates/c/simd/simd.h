/* Vectors of the instruction set that this file is compiled for.
 *
 * Kernels use plain operators on the types of vectors.h. Each instruction set's header gives those their
 * width, and defines what operators cannot say well:
 *
 *   bytes narrow_to_bytes(const ints v[4])          lanes from -128 to 127, in order
 *   unsigned count_below(const float *cuts, float x)  how many of 16 ascending, aligned cuts are below x
 *   void transpose_floats(const float *from, int64_t from_stride, float *to, int64_t to_stride)
 *   void transpose_doubles(...)                     a square of TILE by TILE values; strides in values
 *   bytes pick_by_top_bit(bytes flags, bytes if_clear, bytes if_set)
 *   bytes look_up(const uint8_t *table, int size, bytes index)   table[index] in each lane. The table has
 *                                                   a constant size of up to 256, padded to 64 bytes
 *   LOOK_UP_REACH                                   the entries that one instruction reaches, or 0
 *   void unzip(bytes a, bytes b, bytes *even, bytes *odd)        every other byte of a and then b
 *   void zip_lanes(bytes a, bytes b, bytes *low, bytes *high)    a's and b's bytes in turn, from the low or
 *                                                   the high half of each lane of 16 bytes
 *   signed_bytes saturated_difference(signed_bytes a, signed_bytes b) */
#ifndef FLATWOOD_SIMD_H
#define FLATWOOD_SIMD_H

#if defined(FLATWOOD_AVX512)
#include "avx512.h"
#elif defined(FLATWOOD_AVX2)
#include "avx2.h"
#elif defined(FLATWOOD_NEON)
#include "neon.h"
#else
#include "baseline.h"
#endif

#define HAS_LOOK_UP (LOOK_UP_REACH > 0)

#endif
