/* Finds leaves in trees of LEVELS levels, whose shape says where each node is. A walk's exit is the
 * code that the circuit gives its leaf.
 *
 * A symmetric tree is one node for each level. Any other is padded with nodes that always go left, and
 * stored as a heap: the root is node 1, and the children of node i are 2i and 2i + 1. */
#include "walk_nodes.h"

typedef uint32_t walk_exit;

typedef struct {
    walk_exit exits[FLIGHT];
} flight_scratch;

enum { TREE_NODES = SHAPE == SYMMETRIC ? LEVELS : (1 << LEVELS) + HEAP_PADDING };

/* Appends the row's turn to the bits of `at`. */
INLINE size_t append_turn(size_t at, node n, const key_type *keys, bool any_nan) {
    if (N_SET_FEATURES) {
        const split_input input = input_of(n, keys, any_nan);
        return 2 * at + (input.number > threshold_of(n)) + input.in_set + input.nan_turn;
    }
    /* Taking 1 from both sides wraps NaN's key around to the top, and changes no other outcome. */
    const key_type nan_right = any_nan ? (key_type)bit_field(n.word, NAN_SHIFT, 1) : 0;
    const key_type key = keys[key_tested(n)] - nan_right, threshold = threshold_of(n) - nan_right;
#ifdef __x86_64__ /* compilers spend five instructions on this */
    __asm__("cmp %2, %1\n\tadc %0, %0" : "+r"(at) : "r"(threshold), "rm"(key) : "cc");
    return at;
#else
    return 2 * at + (key > threshold);
#endif
}

/* Takes one row through `n_trees` consecutive trees, side by side. */
INLINE void walk_squad(int first_tree, int n_trees, const key_type *keys, bool any_nan,
                       uint32_t *restrict exits) {
    const node *nodes = NODES + (size_t)first_tree * TREE_NODES;
    KEEP_SCALAR(nodes);
    size_t at[SQUAD];
    UNROLLED_FOR (int g = 0; g < n_trees; g++) at[g] = SHAPE == SYMMETRIC ? 0 : 1;
    UNROLLED_FOR (int level = LEVELS - 1; level >= 0; level--)
        UNROLLED_FOR (int g = 0; g < n_trees; g++) {
            const node *tree = nodes + g * TREE_NODES;
            at[g] = append_turn(at[g], load_node(tree + (SHAPE == SYMMETRIC ? (size_t)level : at[g])), keys,
                                any_nan);
        }
    UNROLLED_FOR (int g = 0; g < n_trees; g++) {
        const size_t place = at[g] - (1u << LEVELS);
        size_t code = SHAPE == SYMMETRIC ? at[g] : place ^ place >> 1;
        KEEP_SCALAR(code);
        exits[g] = (uint32_t)code;
    }
}

INLINE int trees_at_once(int n_rows) { return MAX(1, FLIGHT / n_rows / SQUAD) * SQUAD; }

INLINE void find_exits(const flight *f, bool any_nan, flight_scratch *s) {
    const int n_trees = f->n_trees, first = f->first_tree;
    for (int r = 0; r < f->n_rows; r++) {
        const key_type *keys = (const key_type *)f->keys + r * KEY_STRIDE;
        uint32_t *exits = s->exits + r * n_trees;
        int t = 0;
        for (; t + SQUAD <= n_trees; t += SQUAD) walk_squad(first + t, SQUAD, keys, any_nan, exits + t);
        for (; N_TREES % SQUAD && t < n_trees; t++) walk_squad(first + t, 1, keys, any_nan, exits + t);
    }
}

INLINE size_t entry_at(int tree, uint32_t exit) { return (size_t)leaf_starts[tree] + exit; }

/* The only sum of a row without NaN. Additions wait for each other, so they overlap the next squad's walk. */
INLINE sum_t walk_and_add(const key_type *keys, sum_t total) {
    uint32_t exits[SQUAD];
    for (int tree = 0; tree + SQUAD <= N_TREES; tree += SQUAD) {
        walk_squad(tree, SQUAD, keys, false, exits);
        UNROLLED_FOR (int g = 0; g < SQUAD; g++) {
            add_leaf(&total, leaf_values + entry_at(tree + g, exits[g]), NULL, 0);
            KEEP_IN_REGISTER(total);
        }
    }
    for (int tree = N_TREES / SQUAD * SQUAD; tree < N_TREES; tree++) {
        walk_squad(tree, 1, keys, false, exits);
        add_leaf(&total, leaf_values + entry_at(tree, exits[0]), NULL, 0);
    }
    return total;
}
