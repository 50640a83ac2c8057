/* Finds leaves in trees of LEVELS levels, whose shape says where each node is. A walk's exit is the
 * code that the circuit gives its leaf.
 *
 * A symmetric tree is one node for each level. Any other is padded with nodes that always go left, and
 * stored as a heap: the root is node 1, and the children of node i are 2i and 2i + 1. */

enum { TREE_NODES = SYMMETRIC_TREES ? LEVELS : (1 << LEVELS) + HEAP_PADDING };

/* Takes one row through `n_trees` consecutive trees, side by side. */
INLINE void walk_squad(int first_tree, int n_trees, const key_type *keys, bool any_nan,
                       uint32_t *restrict exits) {
    const node *nodes = NODES + (size_t)first_tree * TREE_NODES;
    KEEP_SCALAR(nodes);
    size_t at[SQUAD];
    UNROLLED_FOR (int g = 0; g < n_trees; g++) at[g] = SYMMETRIC_TREES ? 0 : 1;
    UNROLLED_FOR (int level = LEVELS - 1; level >= 0; level--)
        UNROLLED_FOR (int g = 0; g < n_trees; g++) {
            const node *tree = nodes + g * TREE_NODES;
            at[g] = add_turn(at[g], at[g], load_node(SYMMETRIC_TREES ? tree + level : tree + at[g]), keys,
                             any_nan);
        }
    UNROLLED_FOR (int g = 0; g < n_trees; g++) {
        KEEP_SCALAR(at[g]);
        exits[g] = (uint32_t)at[g];
    }
}

INLINE void find_exits(const flight *f, bool any_nan, walk_scratch *s) {
    const int n_trees = f->n_trees, first = f->first_tree;
    for (int r = 0; r < f->n_rows; r++) {
        const key_type *keys = f->keys + r * KEY_STRIDE;
        uint32_t *exits = s->exits + r * n_trees;
        int t = 0;
        for (; t + SQUAD <= n_trees; t += SQUAD) walk_squad(first + t, SQUAD, keys, any_nan, exits + t);
        for (; N_TREES % SQUAD && t < n_trees; t++) walk_squad(first + t, 1, keys, any_nan, exits + t);
    }
    for (int i = 0; !SYMMETRIC_TREES && i < f->n_rows * n_trees; i++) {
        const uint32_t place = s->exits[i] - (1u << LEVELS);
        s->exits[i] = place ^ place >> 1;
    }
}

INLINE size_t entry_at(int tree, uint32_t exit) { return (size_t)leaf_starts[tree] + exit; }
INLINE size_t number_at(int tree, uint32_t exit) { return entry_at(tree, exit); }
