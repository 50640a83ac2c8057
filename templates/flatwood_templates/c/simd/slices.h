/* Numbers as slices: a vector of their first bytes, one of their second bytes, and so on. In that form a
 * table of numbers is looked up a byte at a time, for VECTOR_BYTES rows at once. */
#ifndef FLATWOOD_SLICES_H
#define FLATWOOD_SLICES_H

#include "simd.h"

enum { MOST_SLICES = 8, LANE_BYTES = 16 };

/* Turns `size` vectors of numbers of `size` bytes into their slices, lowest byte first. */
INLINE void slice(bytes *v, int size) {
    UNROLLED_FOR (int round = 0; round < __builtin_ctz(size); round++) {
        bytes next[MOST_SLICES];
        UNROLLED_FOR (int i = 0; i < size >> 1; i++)
            unzip(v[2 * i], v[2 * i + 1], next + i, next + size / 2 + i);
        UNROLLED_FOR (int i = 0; i < size; i++) v[i] = next[i];
    }
}

/* Turns slices back into numbers. Moving a byte out of its lane of LANE_BYTES is slow, so the numbers come in
 * the order of `joined_place`. */
INLINE void join(bytes *v, int size) {
    UNROLLED_FOR (int round = 0; round < __builtin_ctz(size); round++) {
        bytes next[MOST_SLICES];
        UNROLLED_FOR (int i = 0; i < size >> 1; i++)
            zip_lanes(v[i], v[size / 2 + i], next + 2 * i, next + 2 * i + 1);
        UNROLLED_FOR (int i = 0; i < size; i++) v[i] = next[i];
    }
}

/* Where `join` puts number i, of any count of them that are joined VECTOR_BYTES at a time. */
INLINE size_t joined_place(size_t i, size_t size) {
    const size_t in_lane = LANE_BYTES / size, lane = i % VECTOR_BYTES / LANE_BYTES;
    const size_t vector = i / VECTOR_BYTES * size + i % LANE_BYTES / in_lane;
    return vector * (VECTOR_BYTES / size) + lane * in_lane + i % in_lane;
}

#endif
