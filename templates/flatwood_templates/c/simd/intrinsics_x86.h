/* The x86 intrinsics. <immintrin.h> has those of every instruction set, and reading it is a third of GCC's
 * work on a kernel. So the releases of GCC that are known to allow it read only the parts in use. */
#ifndef FLATWOOD_INTRINSICS_X86_H
#define FLATWOOD_INTRINSICS_X86_H

#include "vectors.h"

#if !defined(FLATWOOD_MODEL) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wpsabi" /* an editor lacks the instruction set's flags */
#endif

#if !defined(__clang__) && __GNUC__ >= 11 && __GNUC__ <= 14 && (VECTOR_BYTES < 64 || defined(__AVX512BW__))
#define _IMMINTRIN_H_INCLUDED /* the parts refuse to be read without it */
/* clang-format off */
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#if VECTOR_BYTES == 64
#if __GNUC__ < 14
typedef unsigned __mmask32; /* otherwise from a large part that is not in use */
#endif
#include <avx512fintrin.h>
#include <avx512bwintrin.h>
#include <avx512vbmiintrin.h>
#endif
/* clang-format on */
#else
#include <immintrin.h>
#endif

#endif
