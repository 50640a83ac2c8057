/* A flight is the walks of some rows through some trees, taken side by side.
 *
 * walk_links.h and walk_levels.h each find a flight's exits in their own way. They define how flights are
 * made (trees_at_once, flight_scratch, find_exits), and where an exit leads (walk_exit, entry_at). */
#ifndef FLATWOOD_WALK_FLIGHT_H
#define FLATWOOD_WALK_FLIGHT_H

#include "leaves.h"
#include "ranks.h"
#include "shapes.h"
#include "splits.h"

/* The most walks in a flight; and in a squad, which takes its steps together in registers. */
enum { FLIGHT = 384, SQUAD = 8 };

/* Exit r * n_trees + t is where row r leaves tree first_tree + t. */
typedef struct {
    int first_tree, n_trees, n_rows;
    const void *keys;
} flight;

#endif
