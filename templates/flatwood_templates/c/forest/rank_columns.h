/* Ranks a column of values, a vector of rows at a time. See ranks.h.
 *
 * With quick look-ups, all the rows make a binary search together. Values and cuts then are keys: integers in
 * the floats' order, whose four bytes each compare as a signed number. */
#include "../simd/slices.h"
#include "planes.h"
#include "ranks.h"

#ifndef FLATWOOD_MODEL                  /* Parameters, with examples for editors. */
#define HEAP_LEVELS 8                   /* of the tallest heap */
extern const uint8_t cut_heaps[];       /* four slices of each scale's heap of keys; then 64 spare bytes */
extern const uint32_t heap_starts[];    /* [N_SCALES + 1] */
extern const uint8_t sends_nan_right[]; /* [N_SCALES] whether any split on it does */
#endif

/* Up to so many cuts, trying every one on a vector of rows beats searching. */
enum { FEW_CUTS = HAS_LOOK_UP ? 7 : 40 };
STATIC_ASSERT(!HAS_LOOK_UP || !(FEW_CUTS & (FEW_CUTS + 1))); /* so a heap's size tells if it is searched */

/* Node i of a heap has the children 2i and 2i + 1, so a search ends at the heap's size plus the rank. */
enum { ROOT = 1 };

enum { KEY_BYTES = sizeof(float), BLOCK_VECTORS = BLOCK_ROWS / VECTOR_BYTES };

/* Some consecutive scales, on a block's rows. Each step of a search waits for the one before, so a small
 * block searches several scales at once. The arrays hold `n_vectors` for each scale. */
typedef struct {
    int first, end;               /* scales */
    size_t n_vectors, most_nodes; /* of any searched heap */
    bool any_nan[BLOCK_VECTORS];
    /* Twice the room, so that a whole block can be read from any scale's start. */
    bytes ranks[2 * BLOCK_VECTORS], nans[2 * BLOCK_VECTORS];
    bytes keys[BLOCK_VECTORS][KEY_BYTES];
} band;

/* How many of `n_cuts` cuts lie below each of VECTOR_BYTES values. */
INLINE bytes count_across(const float *cuts, int n_cuts, const floats x[4]) {
    ints count[4] = {{0}};
    for (int k = 0; k < n_cuts; k++)
        UNROLLED_FOR (int i = 0; i < 4; i++) count[i] -= x[i] > cuts[k];
    return narrow_to_bytes(count);
}

/* The keys of VECTOR_BYTES values. NaN's key may fall on either side of the others. */
INLINE void make_key_slices(const floats x[4], bytes slices[KEY_BYTES]) {
    bytes v[KEY_BYTES];
    UNROLLED_FOR (int i = 0; i < KEY_BYTES; i++) v[i] = (bytes)x[i];
    slice(v, KEY_BYTES);
    const bytes is_negative = (bytes)((signed_bytes)v[KEY_BYTES - 1] < 0);
    UNROLLED_FOR (int i = 0; i < KEY_BYTES - 1; i++) slices[i] = v[i] ^ is_negative ^ 0x80;
    slices[KEY_BYTES - 1] = v[KEY_BYTES - 1] ^ (is_negative & 0x7f);
}

/* Moves each row from its node, which is one of `size` from node `first`, to the child on its key's side. */
INLINE bytes descend(const uint8_t *heap, size_t n_nodes, int first, int size, const bytes *key, bytes node) {
    signed_bytes is_above = {0}; /* in the bytes so far; its -1 turns the next higher byte's `>` into `>=` */
    UNROLLED_FOR (int i = 0; i < KEY_BYTES; i++) {
        const signed_bytes cut =
            (signed_bytes)look_up(heap + i * n_nodes + first, size, node - (uint8_t)first);
        is_above =
            i ? saturated_difference((signed_bytes)key[i], cut) > is_above : (signed_bytes)key[i] > cut;
    }
    return node + node - (bytes)is_above;
}

INLINE size_t heap_size(int i) { return (heap_starts[i + 1] - heap_starts[i]) / KEY_BYTES; }

INLINE bool is_searched(int i) { return HAS_LOOK_UP && SCALES[i].n_cuts > FEW_CUTS; }

/* Ranks without look-ups: by trying every cut, or every pivot and then the cuts of each row's bucket. */
INLINE void count_ranks(const scale *sc, const float *column, int count, size_t n_vectors, bytes *ranks) {
    const floats *x = (const floats *)column;
    if (HAS_LOOK_UP || sc->n_cuts <= FEW_CUTS) {
        for (size_t v = 0; v < n_vectors; v++) ranks[v] = count_across(cuts_of(sc), sc->n_cuts, x + 4 * v);
        return;
    }
    for (size_t v = 0; v < n_vectors; v++)
        ranks[v] = count_across(pivots_of(sc), sc->n_cuts / BUCKET, x + 4 * v);
    for (uint8_t *rank = (uint8_t *)ranks, *end = rank + count; rank < end; rank += 8, column += 8)
        UNROLLED_FOR (int i = 0; i < 8; i++)
            rank[i] = (uint8_t)rank_in_bucket(cuts_of(sc), rank[i], column[i]);
}

/* Gives each row of NaN a byte of ones, and returns true; or returns false if there is none. */
INLINE bool find_nans(const floats *x, size_t n_vectors, bytes *nans) {
    /* A sum is NaN if any term is. Opposite infinities only cause a needless look. */
    floats sum = {0};
    for (size_t v = 0; v < 4 * n_vectors; v += 4) sum += (x[v] + x[v + 1]) + (x[v + 2] + x[v + 3]);
    if (!any_top_bit((bytes)(sum != sum))) return false;
    for (size_t v = 0; v < n_vectors; v++, x += 4) {
        const ints is_nan[4] = {x[0] != x[0], x[1] != x[1], x[2] != x[2], x[3] != x[3]};
        nans[v] = narrow_to_bytes(is_nan);
    }
    return true;
}

/* Adds the next scale to the band. `column` is padded to whole vectors of rows. */
INLINE void add_scale(const float *restrict column, int count, band *restrict b) {
    const int added = b->end++;
    const floats *x = (const floats *)column;
    const size_t n_vectors = b->n_vectors, place = (size_t)(added - b->first), start = place * n_vectors;
    bytes *ranks = b->ranks + start;
    if (is_searched(added)) {
        b->most_nodes = MAX(b->most_nodes, heap_size(added));
        for (size_t v = 0; v < n_vectors; v++) {
            make_key_slices(x + 4 * v, b->keys[start + v]);
            ranks[v] = (bytes){0} + ROOT;
        }
    } else {
        count_ranks(SCALES + added, column, count, n_vectors, ranks);
    }
    /* Counting gives NaN its rank by itself. */
    const bool nan_matters = is_searched(added) || sends_nan_right[added];
    b->any_nan[place] = nan_matters && find_nans(x, n_vectors, b->nans + start);
}

/* Takes the band's rows down from one level, whose nodes are among the `size` from node `first`. */
INLINE void search_level(int level, int first, int size, band *restrict b) {
    if (b->most_nodes <= 1u << level) return;
    size_t start = 0;
    for (int i = b->first; i < b->end; i++, start += b->n_vectors) {
        const size_t n_nodes = heap_size(i), end = start + b->n_vectors;
        if (n_nodes <= MAX(1u << level, FEW_CUTS + 1)) continue; /* finished, or counted */
        for (size_t v = start; v < end; v++)
            b->ranks[v] = descend(cut_heaps + heap_starts[i], n_nodes, first, size, b->keys[v], b->ranks[v]);
    }
}

/* Completes the ranks of the scales that were added. The top levels of a heap share one look-up's table. */
INLINE void search_band(band *restrict b) {
    enum { N_LEVELS = HAS_LOOK_UP ? HEAP_LEVELS : 0, TOP_LEVELS = VECTOR_BYTES == 64 ? 6 : 4 };
    for (int level = 0; level < MIN(TOP_LEVELS, N_LEVELS); level++)
        search_level(level, 0, 1 << TOP_LEVELS, b);
    UNROLLED_FOR (int level = TOP_LEVELS; level < N_LEVELS; level++)
        search_level(level, 1 << level, 1 << level, b);
    const size_t n_vectors = b->n_vectors;
    size_t v = 0;
    for (int i = b->first; i < b->end; i++)
        for (const size_t end = v + n_vectors; v < end; v++) {
            b->ranks[v] -= (uint8_t)(is_searched(i) ? heap_size(i) : 0);
            if (b->any_nan[i - b->first]) b->ranks[v] &= ~b->nans[v];
        }
}

/* Turns the ranks of some doubles' nearest floats into their own. Those seldom differ, so a quicker pass
 * first compares each double with the two cuts that should lie around it. */
INLINE void correct_ranks(const scale *sc, const double *x, int64_t stride, int count, uint8_t *ranks) {
#if COMPARES_DOUBLES
    typedef LOOSE_VECTOR(double, 16) pair;
    const double *cuts_before = exact_cuts + sc->start + BUCKET - 1;
    VECTOR(int64_t, 16) not_below = {0}, below = {0};
    UNROLLED_BY_2_FOR (int r = 0; r < count; r++) {
        const pair around = *(const pair *)(cuts_before + ranks[r]), value = {x[r * stride], x[r * stride]};
        not_below |= around >= value, below |= around < value;
    }
    if (!not_below[0] && !below[1]) return;
#endif
    for (int r = 0; r < count; r++) ranks[r] = (uint8_t)corrected_rank(sc, ranks[r], x[r * stride]);
}
