/* look_up for AVX2 and AVX-512. Their shuffle reaches 16 entries, and each higher bit of the index picks
 * one of two results. See simd.h. */
#include "vectors.h"

#define HAS_LOOK_UP 1

#ifndef FLATWOOD_MODEL /* What the instruction set's header defines first. */
bytes shuffle(const uint8_t *sixteen, bytes index);
bytes pick_by_top_bit(bytes flags, bytes if_clear, bytes if_set);
#endif

INLINE bytes look_up(const uint8_t *table, int size, bytes index) {
    const int n_pieces = (size + 15) / 16;
    /* A shuffle ignores all higher bits but the top one. */
    const bytes low = index & (uint8_t)(size > 128 ? 15 : 255);
    bytes found[16];
    UNROLLED_FOR (int i = n_pieces - 1; i >= 0; i--) {
        found[i] = shuffle(table + 16 * i, low);
        UNROLLED_FOR (int bit = 0; bit < 4; bit++)
            if (i % (2 << bit) == 0 && i + (1 << bit) < n_pieces)
                found[i] =
                    pick_by_top_bit((bytes)((bits)index << (3 - bit)), found[i], found[i + (1 << bit)]);
    }
    return found[0];
}
