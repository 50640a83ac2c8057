/* The walk's view of a row and of a node: both are unsigned integers, so a test is one comparison.
 *
 * A row is KEY_STRIDE keys. Key 0 is always 0; then come the numeric features, and then the classes of the
 * category features. NaN is 0 in every kind. KEYS says what a number becomes:
 *
 *   FLOATS, DOUBLES  its bits, mapped to integers in order
 *   RANKS            its rank on a scale, in the top byte; slower to find, but a node then fits 4 bytes
 *
 * A node's link holds, from its lowest bit: which key it tests, whether NaN goes right, and the jump to
 * its left child, whose neighbour is the right one. A leaf tests key 0 and jumps nowhere, so it
 * stays put, and its threshold is free to hold its code. */
#include "walk_flight.h"

#define FLOATS 0
#define DOUBLES 1
#define RANKS 2

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define KEYS FLOATS
#define KEY_BITS 8     /* of a link */
#define SHORT_NODES 0  /* a node is only its link */
#define HEAP_PADDING 8 /* the spare nodes after a FULL tree */
typedef uint32_t key_type;
typedef uint32_t link_t;
extern const link_t node_table[]; /* of `node` */
#endif
STATIC_ASSERT(KEYS == RANKS || sizeof(key_type) == sizeof(threshold_t));
STATIC_ASSERT(!SHORT_NODES || (KEYS == RANKS && SHAPE == FREE && !N_SET_FEATURES));

typedef key_type walk_key;

enum { FIRST_SET_KEY = 1 + (KEYS == RANKS ? N_SCALES : N_FEATURES), N_KEYS = FIRST_SET_KEY + N_SET_FEATURES };

/* An odd number of cache lines, so that the rows of a tile spread over all cache sets. */
enum { LINE_KEYS = CACHE_LINE / sizeof(key_type) };
enum { KEY_STRIDE = N_KEYS <= 16 ? N_KEYS : (ROUND_UP(N_KEYS, LINE_KEYS) | LINE_KEYS) };

#if SHORT_NODES /* the threshold is the link's top byte; the bits below it cannot change a comparison */
typedef struct {
    link_t link;
} node;
INLINE key_type threshold_of(node n) { return n.link; }
INLINE uint32_t code_at(node n) { return n.link >> 24; }
INLINE size_t jump_of(node n) { return (n.link & 0xffffff) >> (KEY_BITS + 1); }
#else
typedef struct {
    link_t link, threshold;
} node;
INLINE key_type threshold_of(node n) { return (key_type)n.threshold; }
INLINE uint32_t code_at(node n) { return (uint32_t)n.threshold; }
INLINE size_t jump_of(node n) { return (size_t)(n.link >> (KEY_BITS + 1)); }
#endif

#define NODES ((const node *)node_table)

/* Loads are the bottleneck, so one of them brings both halves of a node. */
INLINE node load_node(const node *from) {
#if !SHORT_NODES
    if (sizeof(node) == sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, from, sizeof word);
        KEEP_SCALAR(word);
        return (node){.link = (uint32_t)word, .threshold = (uint32_t)(word >> 32)};
    }
#endif
    return *from;
}

INLINE bool is_leaf(node n) { return !(n.link & (SHORT_NODES ? 0xffffff : ~(link_t)0)); }

/* Returns a + b, plus 1 if the row goes right. `any_nan` may be false when no key is NaN. */
INLINE uint64_t add_turn(uint64_t a, uint64_t b, node n, const key_type *keys, bool any_nan) {
    const size_t which = n.link & (((link_t)1 << KEY_BITS) - 1);
    key_type key = keys[which], threshold = threshold_of(n);
#if N_SET_FEATURES
    const bool is_set = which >= FIRST_SET_KEY; /* then the threshold is the set's offset */
    const bool right =
        ((key > threshold) & !is_set) | has_bit((uint32_t)(threshold + key) & -(uint32_t)is_set);
    return a + b + (right | (any_nan && key < (n.link >> KEY_BITS & 1)));
#else
    if (any_nan) {
        /* Taking 1 from both sides wraps NaN's key around to the top, and changes no other outcome. */
        const key_type nan_right = n.link >> KEY_BITS & 1;
        key -= nan_right, threshold -= nan_right;
    }
#ifdef __x86_64__ /* compilers spend five instructions on this */
    __asm__("cmp %2, %1\n\tadc %3, %0" : "+r"(a) : "r"(threshold), "rm"(key), "r"(b) : "cc");
    return a;
#else
    return a + b + (key > threshold);
#endif
#endif
}

/* Returns whether the row holds NaN. */
INLINE bool make_row_keys(const void *restrict row, bool wide, key_type *restrict keys) {
    key_type any_nan = 0;
    keys[0] = 0;
#if KEYS == RANKS
    for (int i = 0; i < N_SCALES; i++) {
        const double x = value_at(row, wide, SCALES[i].feature);
        keys[1 + i] = rank_of(SCALES + i, x, wide) << 24 | !isnan(x);
        any_nan |= isnan(x) != 0;
    }
#else
    const key_type sign_bit = ~(~(key_type)0 >> 1);
    for (int i = 0; i < N_FEATURES; i++) {
        const threshold_t x = (threshold_t)value_at(row, wide, i);
        const key_type is_nan = -(key_type)(x != x);
        key_type raw;
        memcpy(&raw, &x, sizeof raw);
        keys[1 + i] = (raw ^ (-(raw / sign_bit) | sign_bit)) & ~is_nan;
        any_nan |= is_nan;
    }
#endif
    for (int i = 0; i < N_SET_FEATURES; i++) {
        keys[FIRST_SET_KEY + i] = class_of(value_at(row, wide, set_features[i]));
        any_nan |= !keys[FIRST_SET_KEY + i];
    }
    return ANY_NAN_RIGHT && any_nan;
}
