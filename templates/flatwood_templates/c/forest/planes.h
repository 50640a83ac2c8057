/* Bit planes: one bit for each row of a block, so that one instruction serves hundreds of rows.
 *
 * A plane has `size` bytes, the fewest that hold the block, so that few rows take little of the cache. It is
 * one or two parts, each of which a vector holds. Within a part of n bytes, row i is bit i / n of byte i % n,
 * which is where transpose_bits puts it. */
#ifndef FLATWOOD_PLANES_H
#define FLATWOOD_PLANES_H

#include "../simd/simd.h"

enum {
    MAX_PARTS = VECTOR_BYTES == 64 ? 1 : 2,
    MIN_PLANE = 16,
    MAX_PLANE = MAX_PARTS * VECTOR_BYTES,
    BLOCK_ROWS = 8 * MAX_PLANE
};

#define NO_ROWS ((bits){0})
#define ALL_ROWS (~NO_ROWS)

INLINE int plane_size(int count) {
    return count <= 8 * MIN_PLANE ? MIN_PLANE : count <= 4 * MAX_PLANE ? MAX_PLANE / 2 : MAX_PLANE;
}

/* Calls an INLINE function with a plane's size as its first argument, so that each size has its own code. */
#define WITH_CONSTANT_SIZE(size, function, ...)                                                              \
    ((size) == MIN_PLANE                               ? function(MIN_PLANE, __VA_ARGS__)                    \
     : (size) < MAX_PLANE && MAX_PLANE > 2 * MIN_PLANE ? function(MAX_PLANE / 2, __VA_ARGS__)                \
                                                       : function(MAX_PLANE, __VA_ARGS__))

INLINE int part_size(int size) { return MIN(size, VECTOR_BYTES); }
INLINE int parts_in(int size) { return size / part_size(size); }

/* Part `i`, counting through consecutive planes. The lanes beyond a short one mean nothing. */
INLINE bits load_part(int size, const void *planes, size_t i) {
    return load_first((const char *)planes + i * part_size(size), part_size(size));
}

INLINE void store_part(int size, void *planes, size_t i, bits part) {
    store_first((char *)planes + i * part_size(size), part, part_size(size));
}

/* Turns one byte for each row into eight planes, lowest bit first, and back. */
INLINE void transpose_bits(bits v[8]) {
    UNROLLED_FOR (int level = 0; level < 3; level++) {
        const int distance = 1 << level;
        const uint64_t mask = UINT64_MAX / ((1u << distance) + 1); /* 0x55.., 0x33.., 0x0f.. */
        UNROLLED_FOR (int i = 0; i < 8; i++) {
            if (i & distance) continue;
            bits differ = (v[i] >> distance ^ v[i + distance]) & mask;
            v[i + distance] ^= differ;
            v[i] ^= differ << distance;
        }
    }
}

INLINE void mark_row(int size, uint8_t *plane, unsigned row) {
    const unsigned n = (unsigned)part_size(size);
    plane[row / (8 * n) * n + row % n] |= (uint8_t)(1u << row / n % 8);
}

#endif
