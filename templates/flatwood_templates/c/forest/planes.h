/* Bit planes: one bit for each row of a block, so that one instruction serves hundreds of rows.
 *
 * A plane is `parts` vectors, and a vector covers PART_ROWS rows. Within it, row i is bit
 * i / VECTOR_BYTES of byte i % VECTOR_BYTES, which is where transpose_bits puts it. */
#ifndef FLATWOOD_PLANES_H
#define FLATWOOD_PLANES_H

#include "../simd/simd.h"

enum {
    MAX_PARTS = VECTOR_BYTES == 64 ? 1 : 2,
    PART_ROWS = 8 * VECTOR_BYTES,
    BLOCK_ROWS = MAX_PARTS * PART_ROWS
};

#define NO_ROWS ((bits){0})
#define ALL_ROWS (~NO_ROWS)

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

INLINE void mark_row(bits *plane, unsigned row) {
    const unsigned byte = row / PART_ROWS * VECTOR_BYTES + row % VECTOR_BYTES;
    ((uint8_t *)plane)[byte] |= (uint8_t)(1u << row % PART_ROWS / VECTOR_BYTES);
}

#endif
