/* Trees come in three shapes, of which the lowering picks one for the whole forest.
 *
 *   FREE       any tree
 *   FULL       padded to LEVELS levels, so that a split's place says where its children are
 *   SYMMETRIC  one test for each of LEVELS levels
 *
 * A leaf's code has a bit for each turn in a SYMMETRIC tree, and is otherwise the Gray code of its place. */
#ifndef FLATWOOD_SHAPES_H
#define FLATWOOD_SHAPES_H

#include "../api/common.h"

#define FREE 0
#define FULL 1
#define SYMMETRIC 2

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define SHAPE FREE
#define LEAF_BITS 5 /* in a leaf's code */
#endif
STATIC_ASSERT(SHAPE == FREE || (1 <= LEAF_BITS && LEAF_BITS <= 16));

enum { LEVELS = LEAF_BITS }; /* unless the trees are FREE */

#endif
