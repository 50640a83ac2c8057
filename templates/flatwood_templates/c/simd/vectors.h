/* Vector types of VECTOR_BYTES, which the header of a wider instruction set defines first. See simd.h. */
#ifndef FLATWOOD_VECTORS_H
#define FLATWOOD_VECTORS_H

#include "../api/common.h"

#ifndef VECTOR_BYTES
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
#if defined(__AVX512VL__)
#define KEEP_IN_REGISTER(x) __asm__ volatile("" : "+v"(x))
#elif defined(__x86_64__) && VECTOR_BYTES < 64
#define KEEP_IN_REGISTER(x) __asm__ volatile("" : "+x"(x))
#elif defined(__aarch64__)
#define KEEP_IN_REGISTER(x) __asm__ volatile("" : "+w"(x))
#else
#define KEEP_IN_REGISTER(x) (void)(x)
#endif

#endif
