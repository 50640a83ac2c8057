/* A flight is the walks of some rows through some trees, taken side by side.
 *
 * Each of three headers finds a flight's exits in its own way. It defines what a row becomes (walk_key,
 * KEY_STRIDE, make_row_keys), how flights are made (trees_at_once, flight_scratch, find_exits), and
 * where an exit leads (walk_exit, entry_at). */
#ifndef FLATWOOD_WALK_FLIGHT_H
#define FLATWOOD_WALK_FLIGHT_H

#include "leaves.h"
#include "ranks.h"
#include "shapes.h"
#include "splits.h"

/* The most walks in a flight; and in a squad, which takes its steps together in registers. */
enum { FLIGHT = 512, SQUAD = 8 };

/* Exit r * n_trees + t is where row r leaves tree first_tree + t. */
typedef struct {
    int first_tree, n_trees, n_rows;
    const void *keys;
} flight;

#endif
