/* Vector types at the width of the instruction set that this file is compiled for.
 *
 * Kernels use plain operators on these types. What those cannot say well, each simd_*.h defines:
 *
 *   bytes narrow_to_bytes(const ints v[4])          lanes from -128 to 127, in order
 *   unsigned count_below(const float *cuts, float x)  how many of 16 ascending, aligned cuts are below x
 *   void transpose_floats(const float *from, int64_t from_stride, float *to, int64_t to_stride)
 *   void transpose_doubles(...)                     a square of TILE by TILE values; strides in values
 *
 * and, if HAS_LOOK_UP:
 *
 *   bytes pick_by_top_bit(bytes flags, bytes if_clear, bytes if_set)
 *   bytes look_up(const uint8_t *table, int size, bytes index)   table[index] in each lane. The table has
 *                                                   a constant size of up to 256, padded to 64 bytes */
#ifndef FLATWOOD_SIMD_H
#define FLATWOOD_SIMD_H

#include "../api/common.h"

#if defined(FLATWOOD_AVX512)
#define VECTOR_BYTES 64
#elif defined(FLATWOOD_AVX2)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define VECTOR(type, size) type __attribute__((vector_size(size), may_alias))
#define LOOSE_VECTOR(type, size) type __attribute__((vector_size(size), may_alias, aligned(sizeof(type))))

typedef VECTOR(uint64_t, VECTOR_BYTES) bits;
typedef VECTOR(uint8_t, VECTOR_BYTES) bytes;
typedef VECTOR(int8_t, VECTOR_BYTES) signed_bytes;
typedef VECTOR(int32_t, VECTOR_BYTES) ints;
typedef VECTOR(float, VECTOR_BYTES) floats;
typedef VECTOR(double, VECTOR_BYTES) doubles;
typedef LOOSE_VECTOR(uint8_t, VECTOR_BYTES) loose_bytes;
typedef LOOSE_VECTOR(double, VECTOR_BYTES) loose_doubles;

enum { FLOAT_LANES = VECTOR_BYTES / sizeof(float), DOUBLE_LANES = VECTOR_BYTES / sizeof(double), TILE = 8 };

#define ALIGNED __attribute__((aligned(CACHE_LINE)))

/* Asks for a number or a vector in a register, as it is. The statements around it stay in their order. */
#if defined(__x86_64__) && (VECTOR_BYTES < 64 || defined(__AVX512F__))
#define KEEP_IN_REGISTER(x) __asm__ volatile("" : "+x"(x))
#elif defined(__aarch64__)
#define KEEP_IN_REGISTER(x) __asm__ volatile("" : "+w"(x))
#else
#define KEEP_IN_REGISTER(x) (void)(x)
#endif

#if defined(FLATWOOD_AVX512)
#include "avx512.h"
#elif defined(FLATWOOD_AVX2)
#include "avx2.h"
#elif defined(FLATWOOD_NEON)
#include "neon.h"
#else
#include "baseline.h"
#endif

#endif
