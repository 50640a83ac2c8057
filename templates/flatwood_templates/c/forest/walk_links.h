/* Finds leaves in trees of any shape, by following links. A walk's exit is the node of its leaf.
 *
 * A split links to its left child, which lies just after the right one, and a leaf links to itself. One step
 * waits for two loads, so hundreds of walks take turns. A turn is two steps, whose nodes share a cache line,
 * and that line is fetched while the other walks have theirs. The speed then follows the number of loads and
 * stores. */
#include "walk_nodes.h"

#ifndef FLATWOOD_MODEL         /* Parameters, with examples for editors. */
#define DEPTH 12               /* of the deepest tree */
#define FIRST_TURNS 3          /* that every walk takes before any is dropped */
#define RELATIVE_LINKS 0       /* a link is a signed distance, for want of bits */
extern const uint32_t roots[]; /* [N_TREES] in node_table, whose node 0 is a spare leaf */
#endif
STATIC_ASSERT(FIRST_TURNS >= 1);

typedef uint32_t walk_exit;

/* A walk that goes on after the FIRST_TURNS: its node, its number in the flight, and its row. */
typedef uint64_t walk;
enum { NUMBER_SHIFT = 32, ROW_SHIFT = 48 };

/* Such walks each need a register for their keys, so they go in smaller squads. */
enum { SMALL_SQUAD = 4 };

/* After the FIRST_TURNS, finished walks are dropped every LATER_TURNS. */
enum { TURN_STEPS = 2, LATER_TURNS = 2 };

typedef struct {
    walk walks[FLIGHT + SMALL_SQUAD];
    walk_exit exits[FLIGHT + 1]; /* by the walk's number */
} flight_scratch;

/* A flight has few enough rows that their keys stay in the first cache, and few enough trees that their
 * pages stay in the TLB. */
enum { FEWEST_TREES = 3 * SQUAD, MOST_TREES = 16 * SQUAD };

INLINE int trees_at_once(int n_rows) {
    return MIN(N_TREES, MAX(FEWEST_TREES, MIN(MOST_TREES, FLIGHT / n_rows / SQUAD * SQUAD)));
}

/* In a small forest this is a constant, which spares each row a loop. */
INLINE int trees_in(const flight *f) { return N_TREES <= FEWEST_TREES ? N_TREES : f->n_trees; }

INLINE bool is_split(node n) { return KEY_SHIFT ? n.word >= (word_t)1 << KEY_SHIFT : key_tested(n) != 0; }

INLINE size_t follow_link(word_t word, size_t at) {
    if (!RELATIVE_LINKS) return bit_field(word, LINK_SHIFT, LINK_BITS);
    word <<= WORD_BITS - LINK_SHIFT - LINK_BITS;
    if (WORD_BITS == 32) return (uint32_t)at + (uint32_t)((int32_t)word >> (32 - LINK_BITS));
    return at + (size_t)((int64_t)word >> (64 - LINK_BITS));
}

INLINE size_t step(const node *nodes, size_t at, const key_type *keys, bool any_nan) {
    const node n = load_node(nodes + at);
    const split_input input = input_of(n, keys, any_nan);
    if (THRESHOLD_BITS) /* a number above the threshold borrows 1 from the link */
        at = follow_link(n.word - (word_t)input.number, at);
    else
        at = follow_link(n.word, at) - (input.number > threshold_of(n));
    at = at - input.nan_turn - input.in_set;
    __asm__ volatile("" : "+r"(at)); /* keeps a squad's steps in their order */
    return at;
}

/* Gives some walks a turn. They are of one row, unless there are more of them than trees. */
INLINE void advance_squad(const node *nodes, int n_walks, const key_type *keys, bool any_nan,
                          walk_exit *exits) {
    size_t at[SQUAD];
    UNROLLED_FOR (int k = 0; k < TURN_STEPS; k++)
        UNROLLED_FOR (int g = 0; g < n_walks; g++)
            at[g] = step(nodes, k ? at[g] : exits[g], keys + g / N_TREES * KEY_STRIDE, any_nan);
    UNROLLED_FOR (int g = 0; g < n_walks; g++) {
        __builtin_prefetch(nodes + at[g]);
        exits[g] = (uint32_t)at[g];
    }
}

/* Gives every walk of the flight a turn. */
INLINE void advance_all(const flight *f, bool any_nan, walk_exit *exits) {
    enum { ROWS = SQUAD / N_TREES };      /* that fit in a squad */
    enum { ODD_TREES = N_TREES % SQUAD }; /* of the last flight */
    const node *nodes = NODES;
    KEEP_SCALAR(nodes);
    const key_type *keys = f->keys;
    int r = f->n_rows;
    for (; ROWS > 1 && r >= ROWS; r -= ROWS, keys += ROWS * KEY_STRIDE, exits += ROWS * N_TREES)
        advance_squad(nodes, ROWS * N_TREES, keys, any_nan, exits);
    for (; r; r--, keys += KEY_STRIDE) {
        for (int n = trees_in(f) / SQUAD; n; n--, exits += SQUAD)
            advance_squad(nodes, SQUAD, keys, any_nan, exits);
        if (ODD_TREES > 0 && trees_in(f) % SQUAD) {
            advance_squad(nodes, ODD_TREES, keys, any_nan, exits);
            exits += ODD_TREES;
        }
    }
}

/* A function of its own, since a squad needs every register. */
OUTLINE void take_turn(const flight *f, bool any_nan, walk_exit *exits) {
    if (ANY_NAN_RIGHT && any_nan)
        advance_all(f, true, exits);
    else
        advance_all(f, false, exits);
}

/* Lists the walks that are not at a leaf, and returns their number. */
INLINE size_t list_unfinished(const node *nodes, const flight *f, flight_scratch *s) {
    const walk_exit *exit = s->exits;
    size_t kept = 0;
    walk name = 0;
    for (int r = f->n_rows; r; r--, name += (walk)1 << ROW_SHIFT)
#pragma GCC unroll 4
        for (int t = trees_in(f); t; t--, name += (walk)1 << NUMBER_SHIFT) {
            const size_t at = *exit++;
            s->walks[kept] = name | at;
            kept += is_split(nodes[at]);
        }
    return kept;
}

/* Gives the listed walks a turn. */
INLINE void advance_listed(const node *nodes, const key_type *first_row, bool any_nan, size_t n_walks,
                           walk *walks) {
    for (walk *squad = walks; squad < walks + n_walks; squad += SMALL_SQUAD) {
        size_t at[SMALL_SQUAD];
        const key_type *keys[SMALL_SQUAD];
        UNROLLED_FOR (int g = 0; g < SMALL_SQUAD; g++) {
            walk w = squad[g];
            KEEP_SCALAR(w);
            at[g] = (uint32_t)w, keys[g] = first_row + (w >> ROW_SHIFT) * KEY_STRIDE;
            KEEP_SCALAR(keys[g]);
        }
        UNROLLED_FOR (int k = 0; k < TURN_STEPS; k++)
            UNROLLED_FOR (int g = 0; g < SMALL_SQUAD; g++) at[g] = step(nodes, at[g], keys[g], any_nan);
        UNROLLED_FOR (int g = 0; g < SMALL_SQUAD; g++) {
            __builtin_prefetch(nodes + at[g]);
            const uint32_t low_half = (uint32_t)at[g];
            memcpy(squad + g, &low_half, sizeof low_half);
        }
    }
}

/* Notes where every listed walk is, keeps those that are not at a leaf, and returns their number. A store
 * whose address is not known yet holds up the loads behind it, so a whole squad is loaded first. */
INLINE size_t drop_finished(const node *nodes, size_t n_walks, flight_scratch *s) {
    size_t kept = 0;
    for (size_t first = 0; first < n_walks; first += SMALL_SQUAD) {
        walk squad[SMALL_SQUAD];
        UNROLLED_FOR (int g = 0; g < SMALL_SQUAD; g++) {
            squad[g] = s->walks[first + g];
            KEEP_SCALAR(squad[g]);
        }
        UNROLLED_FOR (int g = 0; g < SMALL_SQUAD; g++) {
            s->exits[(uint16_t)(squad[g] >> NUMBER_SHIFT)] = (uint32_t)squad[g];
            s->walks[kept] = squad[g];
            kept += is_split(nodes[(uint32_t)squad[g]]);
        }
    }
    return kept;
}

INLINE void finish_walks(const flight *f, bool any_nan, flight_scratch *s) {
    const node *nodes = NODES;
    KEEP_SCALAR(nodes);
    for (size_t n_walks = list_unfinished(nodes, f, s); n_walks; n_walks = drop_finished(nodes, n_walks, s)) {
        /* The walks that fill up the last squad idle at the spare leaf. */
        for (size_t i = n_walks; i < n_walks + SMALL_SQUAD; i++) s->walks[i] = (walk)FLIGHT << NUMBER_SHIFT;
#pragma GCC unroll 1
        for (int turn = 0; turn < LATER_TURNS; turn++)
            advance_listed(nodes, f->keys, any_nan, n_walks, s->walks);
    }
}

INLINE void find_exits(const flight *f, bool any_nan, flight_scratch *s) {
    const uint32_t *root = roots + f->first_tree;
    for (int r = 0; r < f->n_rows; r++)
        memcpy(s->exits + r * trees_in(f), root, (size_t)trees_in(f) * sizeof *root);
    for (int turn = 0; turn < FIRST_TURNS; turn++) take_turn(f, any_nan, s->exits);
    if (FIRST_TURNS * TURN_STEPS < DEPTH) finish_walks(f, any_nan, s);
}

INLINE size_t entry_at(int tree, uint32_t exit) {
    return (size_t)leaf_starts[tree] + (uint32_t)(threshold_of(NODES[exit]) >> THRESHOLD_SHIFT);
}
