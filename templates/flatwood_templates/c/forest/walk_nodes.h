/* The walk's view of a row and of a node: both are unsigned integers, so a test is one comparison.
 *
 * A row is KEY_STRIDE keys. Key 0 is always 0; then come the numeric features, and then the classes of the
 * category features. NaN is 0 in every kind. KEYS says what a number becomes:
 *
 *   FLOATS, DOUBLES  its bits, mapped to integers in order
 *   RANKS            one more than its rank on a scale; slower to find, but a node can then fit 4 bytes
 *
 * A node is a word of bit fields: which key it tests, whether NaN goes right, its threshold and its link. A
 * threshold that does not fit has a second word. A leaf tests key 0, so it never goes right, and its
 * threshold is free to hold its code. */
#include "walk_flight.h"

#define FLOATS 0
#define DOUBLES 1
#define RANKS 2

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define KEYS FLOATS
#define KEY_SHIFT 56 /* a field's lowest bit */
#define KEY_BITS 8
#define NAN_SHIFT 55
#define THRESHOLD_SHIFT 0 /* keys are shifted as far */
#define THRESHOLD_BITS 32 /* or 0, if it has the second word */
#define LINK_BITS 23      /* just above the threshold */
#define HEAP_PADDING 8    /* the spare nodes after a FULL tree */
typedef uint32_t key_type;
typedef uint64_t word_t;
extern const word_t node_table[]; /* of `node` */
#endif
STATIC_ASSERT(KEYS == RANKS || (sizeof(key_type) == sizeof(threshold_t) && !THRESHOLD_SHIFT));

typedef key_type walk_key;

enum { FIRST_SET_KEY = 1 + (KEYS == RANKS ? N_SCALES : N_FEATURES), N_KEYS = FIRST_SET_KEY + N_SET_FEATURES };

/* An odd number of cache lines, so that the rows of a tile spread over all cache sets. */
enum { LINE_KEYS = CACHE_LINE / sizeof(key_type) };
enum { KEY_STRIDE = N_KEYS <= 16 ? N_KEYS : (ROUND_UP(N_KEYS, LINE_KEYS) | LINE_KEYS) };

enum { WORD_BITS = 8 * sizeof(word_t), LINK_SHIFT = THRESHOLD_SHIFT + THRESHOLD_BITS };

typedef struct {
    word_t word;
#if !THRESHOLD_BITS
    word_t threshold;
#endif
} node;

#define NODES ((const node *)node_table)

/* Loads are the bottleneck, so one of them brings all the fields. */
INLINE node load_node(const node *from) {
    node n = *from;
    KEEP_SCALAR(n.word);
    return n;
}

INLINE size_t bit_field(word_t word, int shift, int n_bits) {
#ifdef __BMI2__ /* one instruction, where compilers spend two or three */
    size_t field;
    if (WORD_BITS == 64 && shift) {
        if (shift + n_bits == WORD_BITS)
            __asm__("shrx %2, %q1, %0" : "=r"(field) : "r"(word), "r"((size_t)shift));
        else
            __asm__("bextr %2, %q1, %0" : "=r"(field) : "r"(word), "r"((size_t)(shift | n_bits << 8)) : "cc");
        return field;
    }
#endif
    return (size_t)(word >> shift & (((uint64_t)1 << n_bits) - 1));
}

INLINE size_t key_tested(node n) { return bit_field(n.word, KEY_SHIFT, KEY_BITS); }

INLINE key_type threshold_of(node n) {
#if THRESHOLD_BITS
    return (key_type)(bit_field(n.word, THRESHOLD_SHIFT, THRESHOLD_BITS) << THRESHOLD_SHIFT);
#else
    return (key_type)n.threshold;
#endif
}

/* What a split sees of a row. At most one of these sends it right. */
typedef struct {
    key_type number;           /* by being above the threshold; 0 at a test of a set */
    uint32_t in_set, nan_turn; /* by being 1 */
} split_input;

/* `any_nan` may be false when no key is NaN. */
INLINE split_input input_of(node n, const key_type *keys, bool any_nan) {
    const key_type key = keys[key_tested(n)];
    const uint32_t nan_turn = any_nan && key < (key_type)bit_field(n.word, NAN_SHIFT, 1);
    if (!N_SET_FEATURES) return (split_input){key, 0, nan_turn};
    key_type is_number = -(key_type)(key_tested(n) < FIRST_SET_KEY);
    KEEP_SCALAR(is_number);
    /* A set's threshold is its offset, and bit 0 of the sets is clear. */
    return (split_input){key & is_number, has_bit((uint32_t)((threshold_of(n) + key) & ~is_number)),
                         nan_turn};
}

/* Returns whether the row holds NaN. */
INLINE bool make_row_keys(const void *restrict row, bool wide, key_type *restrict keys) {
    key_type any_nan = 0;
    keys[0] = 0;
#if KEYS == RANKS
    for (int i = 0; i < N_SCALES; i++) {
        const double x = value_at(row, wide, SCALES[i].feature);
        keys[1 + i] = (rank_of(SCALES + i, x, wide) + !isnan(x)) << THRESHOLD_SHIFT;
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
