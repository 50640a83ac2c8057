/* Finds leaves in trees of any shape, by following links. A walk's exit is the node of its leaf.
 *
 * One step waits for two loads, so many walks are in flight together: many trees for few rows, and
 * many rows in one tree for a large batch, while that tree is in cache. */
#include "walk_nodes.h"

#ifndef FLATWOOD_MODEL         /* Parameters, with examples for editors. */
#define DEPTH 12               /* of the deepest tree */
#define FIRST_STEPS 6          /* that every walk takes before any is dropped */
#define IN_CACHE 1             /* the nodes fit the second cache */
#define IN_FIRST_CACHE 0       /* and even the first */
extern const uint32_t roots[]; /* [N_TREES] in node_table */
#endif
STATIC_ASSERT(FIRST_STEPS <= DEPTH);

typedef uint32_t walk_exit;

typedef struct {
    uint32_t at, number;
} walk;

typedef struct {
    walk walks[FLIGHT + SQUAD];
    const key_type *keys[FLIGHT + SQUAD]; /* of each walk's row */
    walk_exit exits[FLIGHT + 1];          /* by the walk's number */
} flight_scratch;

/* After FIRST_STEPS, finished walks are dropped this often. */
enum { LATER_STEPS = 4 };

INLINE size_t step(const node *nodes, size_t at, const key_type *keys, bool any_nan) {
    const node n = load_node(nodes + at);
    return add_turn(at, jump_of(n), n, keys, any_nan);
}

/* For one row and trees that stay in cache: a squad of walks takes all its steps in registers. */
INLINE void advance_in_squads(const node *nodes, int n_walks, int n_steps, const key_type *keys, bool any_nan,
                              flight_scratch *s) {
    for (walk *squad = s->walks; squad < s->walks + n_walks; squad += SQUAD) {
        size_t at[SQUAD];
        UNROLLED_FOR (int g = 0; g < SQUAD; g++) at[g] = squad[g].at;
#pragma GCC unroll 1
        for (int k = 0; k < n_steps; k++)
            UNROLLED_FOR (int g = 0; g < SQUAD; g++) at[g] = step(nodes, at[g], keys, any_nan);
        UNROLLED_FOR (int g = 0; g < SQUAD; g++) squad[g].at = (uint32_t)at[g];
    }
}

/* Otherwise the walks take one step each in turn, while their next nodes are fetched. */
INLINE void advance_in_turns(const node *nodes, int n_walks, int n_steps, const key_type *keys, bool one_row,
                             bool any_nan, flight_scratch *s) {
    for (int k = 0; k < n_steps; k++)
        for (size_t four = 0; four < (size_t)n_walks; four += 4)
            UNROLLED_FOR (size_t i = four; i < four + 4; i++) {
                const size_t at = step(nodes, s->walks[i].at, one_row ? keys : s->keys[i], any_nan);
                __builtin_prefetch(nodes + at);
                s->walks[i].at = (uint32_t)at;
            }
}

/* Notes where every walk is, keeps those that are not at a leaf, and returns their number. A store whose
 * address is not known yet holds up the loads behind it, so four walks are loaded first. */
INLINE int drop_finished(const node *nodes, int n_walks, bool one_row, flight_scratch *s) {
    size_t kept = 0;
    for (size_t first = 0; first < (size_t)n_walks; first += 4) {
        walk walks[4];
        const key_type *keys[4];
        size_t moving = 0;
        UNROLLED_FOR (int g = 3; g >= 0; g--) {
            uint64_t word;
            memcpy(&word, s->walks + first + g, sizeof word);
            keys[g] = one_row ? NULL : s->keys[first + g];
            KEEP_SCALAR(word);
            memcpy(walks + g, &word, sizeof word);
            moving += moving + !is_leaf(nodes[walks[g].at]);
        }
        UNROLLED_FOR (int g = 0; g < 4; g++) {
            s->exits[walks[g].number] = walks[g].at;
            s->walks[kept] = walks[g];
            if (!one_row) s->keys[kept] = keys[g];
            kept += moving >> g & 1;
        }
    }
    return (int)kept;
}

/* `n_steps` is what remains of the FIRST_STEPS. */
INLINE void finish_walks(int n_walks, int n_steps, const key_type *first_row, bool one_row, bool any_nan,
                         flight_scratch *s) {
    const node *nodes = NODES;
    KEEP_SCALAR(nodes);
    for (int taken = FIRST_STEPS; n_walks; n_steps = LATER_STEPS, taken += LATER_STEPS) {
        /* Node 0 is a spare leaf, where the walks that fill up the last squad idle. */
        for (int i = n_walks; i < n_walks + SQUAD; i++)
            s->walks[i] = (walk){0, FLIGHT}, s->keys[i] = first_row;
        if (one_row && IN_CACHE)
            advance_in_squads(nodes, n_walks, n_steps, first_row, any_nan, s);
        else
            advance_in_turns(nodes, n_walks, n_steps, first_row, one_row, any_nan, s);
        if (taken >= DEPTH) break; /* no walk is longer, so none needs looking at */
        n_walks = drop_finished(nodes, n_walks, one_row, s);
    }
    for (int i = 0; i < n_walks; i++) s->exits[s->walks[i].number] = s->walks[i].at;
}

/* Trees that stay in cache gain nothing from being shared among rows, if one row has enough of them. */
enum { ROW_BY_ROW = IN_CACHE && N_TREES >= 4 * SQUAD };

INLINE int trees_at_once(int n_rows) { return ROW_BY_ROW ? FLIGHT : MAX(1, FLIGHT / n_rows); }

/* Lists a walk for each tree and row, `n_steps` from the root. The steps are taken in registers, a squad of
 * rows at a time, so there may be some only if there are that many rows. */
INLINE void start_walks(const flight *f, int n_steps, bool any_nan, flight_scratch *s) {
    const node *nodes = NODES;
    KEEP_SCALAR(nodes);
    const uint32_t n_rows = (uint32_t)f->n_rows, n_trees = (uint32_t)f->n_trees;
    const int squad = n_steps ? SQUAD : 1;
    for (uint32_t t = 0; t < n_trees; t++)
        for (uint32_t next = 0, root = roots[f->first_tree + t]; next < n_rows; next += squad) {
            size_t r = MIN(next, n_rows - squad), at[SQUAD]; /* the last squad overlaps the one before */
            KEEP_SCALAR(r);
            const key_type *keys = (const key_type *)f->keys + r * KEY_STRIDE;
            UNROLLED_FOR (int g = 0; g < squad; g++) at[g] = root;
#pragma GCC unroll 1
            for (int k = 0; k < n_steps; k++)
                UNROLLED_FOR (int g = 0; g < squad; g++)
                    at[g] = step(nodes, at[g], keys + g * KEY_STRIDE, any_nan);
            UNROLLED_FOR (int g = 0; g < squad; g++) {
                s->walks[t * n_rows + r + g] = (walk){(uint32_t)at[g], (uint32_t)(r + g) * n_trees + t};
                s->keys[t * n_rows + r + g] = keys + g * KEY_STRIDE;
            }
        }
}

INLINE void find_exits(const flight *f, bool any_nan, flight_scratch *s) {
    if (ROW_BY_ROW || f->n_rows == 1) {
        const uint32_t *root = roots + f->first_tree;
        for (uint32_t t = 0; t < (uint32_t)f->n_trees; t++) s->walks[t] = (walk){root[t], t};
        finish_walks(f->n_trees, FIRST_STEPS, f->keys, true, any_nan, s);
        return;
    }
    const bool in_squads = IN_FIRST_CACHE && f->n_rows >= SQUAD;
    if (in_squads)
        start_walks(f, FIRST_STEPS, any_nan, s);
    else
        start_walks(f, 0, any_nan, s);
    finish_walks(f->n_trees * f->n_rows, in_squads ? 0 : FIRST_STEPS, f->keys, false, any_nan, s);
}

INLINE size_t entry_at(int tree, uint32_t exit) { return (size_t)leaf_starts[tree] + code_at(NODES[exit]); }
