/* Copies of doubles that the steps read next, in whole vectors of the instruction set. Plain C99 without one.
 *
 * Compilers and memcpy store narrower pieces, and a load then waits until all of its pieces are in the cache.
 */
#ifndef FLATWOOD_COPIES_H
#define FLATWOOD_COPIES_H

#include "../api/common.h"

#if defined(FLATWOOD_AVX512)
enum { PIECE = 8 };
#define EACH_LANE(index, step)                                                                               \
    index(0, step), index(1, step), index(2, step), index(3, step), index(4, step), index(5, step),          \
        index(6, step), index(7, step)
#elif defined(FLATWOOD_AVX2)
enum { PIECE = 4 };
#define EACH_LANE(index, step) index(0, step), index(1, step), index(2, step), index(3, step)
#endif

#ifdef EACH_LANE
typedef double piece __attribute__((vector_size(PIECE * sizeof(double)), aligned(8), may_alias));

#ifdef __clang__
#define MIX(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int64_t piece_lanes __attribute__((vector_size(sizeof(piece))));
#define MIX(a, b, ...) __builtin_shuffle(a, b, (piece_lanes){__VA_ARGS__})
#endif

/* Swaps the two blocks off the diagonal of each square of side 2 * step. */
#define UPPER(lane, step) ((lane) & (step) ? PIECE + (lane) - (step) : (lane))
#define LOWER(lane, step) ((lane) & (step) ? PIECE + (lane) : (lane) + (step))
#define SWAP_BLOCKS(square, step)                                                                            \
    UNROLLED_FOR (int i = 0; i < PIECE - (step); i++)                                                        \
        if (!(i & (step))) {                                                                                 \
            const piece upper = square[i], lower = square[i + (step)];                                       \
            square[i] = MIX(upper, lower, EACH_LANE(UPPER, step));                                           \
            square[i + (step)] = MIX(upper, lower, EACH_LANE(LOWER, step));                                  \
        }

INLINE bool can_transpose(int n_lines, int length) { return n_lines >= PIECE && length >= PIECE; }

/* Goes square by square, and the last ones overlap those before. */
INLINE void transpose_values(const double *restrict from, int64_t from_stride, int n_lines, int length,
                             double *restrict to, int64_t to_stride) {
    for (int place = 0; place < length; place += PIECE)
        for (int line = 0; line < n_lines; line += PIECE) {
            const int down = MIN(line, n_lines - PIECE), across = MIN(place, length - PIECE);
            piece square[PIECE];
            UNROLLED_FOR (int i = 0; i < PIECE; i++)
                square[i] = *(const piece *)(from + (down + i) * from_stride + across);
            SWAP_BLOCKS(square, 1)
            SWAP_BLOCKS(square, 2)
            SWAP_BLOCKS(square, 4)
            UNROLLED_FOR (int i = 0; i < PIECE; i++)
                *(piece *)(to + (across + i) * to_stride + down) = square[i];
        }
}

INLINE void copy_row(const double *restrict from, int count, double *restrict to) {
    const int whole = count <= 128 ? count / PIECE * PIECE : 0; /* memcpy suits a longer row */
    UNROLLED_FOR (int i = 0; i < whole; i += PIECE) *(piece *)(to + i) = *(const piece *)(from + i);
    for (int i = whole; i < count; i++) to[i] = from[i];
}

/* Fills `count` values, where VALUE(j, i) is the one at i + j. */
#define GATHER_ROW(to, count, VALUE)                                                                         \
    do {                                                                                                     \
        int i = 0;                                                                                           \
        for (; i + PIECE <= (count); i += PIECE) *(piece *)((to) + i) = (piece){EACH_LANE(VALUE, i)};        \
        for (; i < (count); i++) (to)[i] = VALUE(0, i);                                                      \
    } while (0)
#else
#define GATHER_ROW(to, count, VALUE)                                                                         \
    for (int i = 0; i < (count); i++) (to)[i] = VALUE(0, i)
#define can_transpose(n_lines, length) false
#define transpose_values(...) (void)0

INLINE void copy_row(const double *restrict from, int count, double *restrict to) {
    memcpy(to, from, (size_t)count * sizeof(double));
}
#endif

#endif
