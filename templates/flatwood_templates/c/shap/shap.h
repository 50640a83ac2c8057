/* Exact path-dependent SHAP values, by quadrature.
 *
 * Let every feature be known with chance t, and let F be the tree's mean. A feature's Shapley value is the
 * integral, from t = 0 to 1, of F's derivative by that feature's own chance. That is a polynomial of
 * a degree below the number of features on a path, so half as many Gauss-Legendre points are exact.
 *
 * Take a split whose feature's earlier branches have the share z of the cover. If the row follows them
 * all, the feature is known with chance  known = t / (t + z * (1 - t))  once the split is reached, and
 *
 *     chance of going right = right_share + pull * known,   where pull = (row goes right) - right_share.
 *
 * If the row has left them, the feature is not known here, and the pull is 0. The split adds
 *
 *     chance of reaching it * pull * (right mean - left mean) * d(known)/dt
 *
 * to the integrand: one pass down for the chances, and one up for the means. Chances stay in [0, 1] and
 * means are averages of leaves, so nothing grows and cancels, however deep the tree is.
 *
 * A tree's splits lie in level order, and the children of split k are its nodes 2k + 1 and 2k + 2.
 *
 * A linear term, which is a weighted feature, goes whole to the one column that it is made from. */
#include "../forest/leaves.h"
#include "../forest/splits.h"
#include "../simd/simd.h"

#ifndef FLATWOOD_MODEL                 /* Parameters, with examples for editors. */
#define N_TARGETS 8                    /* the inputs that some split is made from */
#define MAX_SPLITS 30                  /* in a tree */
#define GROUP 4                        /* the most points in a vector */
extern const int32_t target_columns[]; /* [N_TARGETS] */
extern const int32_t first_splits[];   /* [N_TREES + 1] */
extern const int32_t first_points[];   /* [N_TREES] where each one's quadrature rule starts */
extern const int32_t point_counts[];   /* [N_TREES] */
extern const double rule_points[];     /* each rule fills whole groups */
extern const double rule_weights[];
extern const any_integer leaf_nodes[];  /* [entries] each leaf's node in its tree */
extern const any_integer split_nodes[]; /* [splits] and each split's; all below are [splits] too */
extern const any_integer split_features[];
extern const any_integer split_targets[];
extern const any_integer split_sets[]; /* in set_bits, or 0 for a number; if N_SET_FEATURES */
extern const threshold_t thresholds[];
extern const uint8_t nan_goes_right[];
extern const double right_shares[];          /* of the cover */
extern const any_integer earlier_branches[]; /* the node after the last split on its feature, or 0 */
extern const double earlier_shares[];        /* z, above */
#define N_TERMS 4
extern const int32_t term_features[]; /* [N_TERMS] */
extern const int32_t term_columns[];  /* [N_TERMS] */
extern const double term_weights[];   /* [N_TERMS][N_OUTPUTS] */
extern const double mean_terms[];     /* [N_INPUTS][N_OUTPUTS] what they are measured from; if N_TERMS */
#endif
STATIC_ASSERT(N_SCORES == (int64_t)N_INPUTS * N_OUTPUTS && !HAS_LINEAR_LEAVES);

/* An integral is kept as GROUP sums, and point i adds to sum i % GROUP. So whether a vector holds a whole
 * group or a part of one, every instruction set adds in the same order. */
enum { POINT_LANES = MIN(DOUBLE_LANES, GROUP), PARTS = GROUP / POINT_LANES };
typedef VECTOR(double, POINT_LANES * sizeof(double)) points;
typedef VECTOR(int64_t, VECTOR_BYTES) masks;

enum { MAX_NODES = 2 * MAX_SPLITS + 1, N_SUMS = N_TARGETS * N_OUTPUTS * PARTS };

typedef struct {
    points known, slope; /* the slope is d(known)/dt, times the point's weight */
} split_curve;

/* Rows go through a tree in teams, which share its loads and fill each other's waits.
 * A band holds whole teams. */
enum { TEAM = 2 };

typedef struct {
    points chance, mean;
} node_state[TEAM];

/* One tree, within the tables. */
typedef struct {
    int32_t first_split, n_splits, first_leaf, first_output;
} tree_span;

/* A block of rows at work. A band is DOUBLE_LANES of them, one in each lane. */
typedef struct {
    split_curve *curves; /* [splits] */
    node_state *nodes;   /* [nodes] */
    masks *follows;      /* [nodes] whether a band's rows take this branch, and its feature's earlier ones */
    doubles *pulls;      /* [bands][splits] */
    doubles *features;   /* [bands][N_FEATURES] */
    points *sums;        /* [rows][N_TARGETS][N_OUTPUTS][PARTS] the integrals so far */
    double *room;
    size_t size;
} block;

INLINE size_t bands_of(int n_rows) { return (size_t)(n_rows + DOUBLE_LANES - 1) / DOUBLE_LANES; }

INLINE void *take(block *b, void *memory, size_t size) {
    void *part = (void *)((uintptr_t)memory + b->size);
    b->size += ROUND_UP(size, CACHE_LINE);
    return part;
}

INLINE block lay_out(void *memory, int n_rows) {
    block b = {.size = 0};
    b.curves = take(&b, memory, sizeof(split_curve) * MAX_SPLITS);
    b.nodes = take(&b, memory, sizeof(node_state) * MAX_NODES);
    b.follows = take(&b, memory, sizeof(masks) * MAX_NODES);
    b.pulls = take(&b, memory, sizeof(doubles) * bands_of(n_rows) * MAX_SPLITS);
    b.features = take(&b, memory, sizeof(doubles) * bands_of(n_rows) * N_FEATURES);
    b.sums = take(&b, memory, sizeof(points) * n_rows * N_SUMS);
    b.room = take(&b, memory, sizeof(double) * FEATURE_ROOM(n_rows));
    return b;
}

static size_t scratch_size(int n_rows) { return lay_out(NULL, n_rows).size; }

/* Spare lanes repeat the last row. */
INLINE void fill_bands(const features *x, int n_rows, doubles *bands) {
    for (int r = 0; r < ROUND_UP(n_rows, DOUBLE_LANES); r++)
        for (int f = 0; f < N_FEATURES; f++)
            bands[(size_t)r / DOUBLE_LANES * N_FEATURES + f][r % DOUBLE_LANES] =
                (feature_t)feature_at(x, MIN(r, n_rows - 1), f);
}

INLINE masks goes_right(int32_t split, doubles x) {
    masks right = (masks)(x > (double)thresholds[split]);
#if N_SET_FEATURES
    if (split_sets[split])
        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            right[lane] = -(int64_t)has_bit(split_sets[split] + class_of(x[lane]));
#endif
    return right | ((masks)(x != x) & -(int64_t)nan_goes_right[split]);
}

OUTLINE void find_pulls(tree_span tree, const doubles *restrict band, masks *restrict follows,
                        doubles *restrict pulls) {
    const masks one = (masks)((doubles){0} + 1);
    follows[0] = ~(masks){0}; /* stands for "no earlier branch" */
    for (int64_t k = 0, split = tree.first_split; k < tree.n_splits; k++, split++) {
        const masks right = goes_right(split, band[split_features[split]]);
        const masks followed = follows[earlier_branches[split]];
        follows[2 * k + 1] = followed & ~right;
        follows[2 * k + 2] = followed & right;
        pulls[k] = (doubles)(followed & (masks)((doubles)(right & one) - right_shares[split]));
    }
}

OUTLINE void draw_curves(tree_span tree, int first_point, split_curve *restrict curves) {
    const points t = *(const points *)(rule_points + first_point);
    const points weight = *(const points *)(rule_weights + first_point);
    for (int64_t k = 0; k < tree.n_splits; k++) {
        const double z = earlier_shares[tree.first_split + k];
        const points inverse = 1 / (t + z * (1 - t));
        curves[k].known = t * inverse;
        curves[k].slope = z * weight * inverse * inverse;
    }
}

INLINE void place_leaves(tree_span tree, int team, int output, node_state *restrict nodes) {
    for (int r = 0; r < team; r++)
        for (int64_t leaf = tree.first_leaf; leaf <= tree.first_leaf + tree.n_splits; leaf++)
            nodes[leaf_nodes[leaf]][r].mean = leaf_values[leaf * WIDTH + output] - (points){0};
}

/* In both passes, split k's pull on row r of the team is pulls[k * DOUBLE_LANES + r]. */
INLINE void pass_down(tree_span tree, int team, const double *restrict pulls,
                      const split_curve *restrict curves, node_state *restrict nodes) {
    for (int r = 0; r < team; r++) nodes[0][r].chance = (points){0} + 1;
    for (int64_t k = 0, split = tree.first_split; k < tree.n_splits; k++, split++) {
        const size_t node = split_nodes[split];
        const double share = right_shares[split];
        const points known = curves[k].known;
        UNROLLED_BY_2_FOR (int r = 0; r < team; r++) {
            const points chance = nodes[node][r].chance;
            const points right = chance * (share + pulls[k * DOUBLE_LANES + r] * known);
            nodes[2 * k + 1][r].chance = chance - right;
            nodes[2 * k + 2][r].chance = right;
        }
    }
}

INLINE void pass_up(tree_span tree, int team, const double *restrict pulls,
                    const split_curve *restrict curves, node_state *restrict nodes, points *restrict sums) {
    for (int64_t k = tree.n_splits - 1, split = tree.first_split + k; k >= 0; k--, split--) {
        const size_t node = split_nodes[split], sum = (size_t)split_targets[split] * N_OUTPUTS * PARTS;
        const double share = right_shares[split];
        const points known = curves[k].known, slope = curves[k].slope;
        UNROLLED_BY_2_FOR (int r = 0; r < team; r++) {
            const double pull = pulls[k * DOUBLE_LANES + r];
            const points left = nodes[2 * k + 1][r].mean, gap = nodes[2 * k + 2][r].mean - left;
            nodes[node][r].mean = left + gap * (share + pull * known);
            sums[(size_t)r * N_SUMS + sum] += gap * (nodes[node][r].chance * (pull * slope));
        }
    }
}

INLINE void add_team(tree_span tree, size_t row, int team, int part, const block *b) {
    const double *pulls =
        (const double *)(b->pulls + row / DOUBLE_LANES * tree.n_splits) + row % DOUBLE_LANES;
    points *sums = b->sums + row * N_SUMS + tree.first_output * PARTS + part;
    pass_down(tree, team, pulls, b->curves, b->nodes);
    for (int output = 0; output < WIDTH; output++) {
        if (WIDTH > 1) place_leaves(tree, team, output, b->nodes);
        pass_up(tree, team, pulls, b->curves, b->nodes, sums + output * PARTS);
    }
}

/* Adds a tree's integrand, at the points of the curves, to one part of every row's sums. */
OUTLINE void add_points(tree_span tree, int n_rows, int part, const block *b) {
    int row = 0;
    for (; row + TEAM <= n_rows; row += TEAM) add_team(tree, row, TEAM, part, b);
    for (; row < n_rows; row++) add_team(tree, row, 1, part, b);
}

INLINE void store_values(const double *sums, double *values) {
    memset(values, 0, sizeof(double) * N_SCORES);
    for (int64_t target = 0; target < N_TARGETS; target++) {
        double *column = values + (size_t)target_columns[target] * N_OUTPUTS;
        for (int output = 0; output < N_OUTPUTS; output++)
            for (int i = 0; i < GROUP; i++) column[output] += *sums++;
    }
}

INLINE void add_terms(const features *x, int row, double *values) {
#if N_TERMS
    for (size_t term = 0; term < N_TERMS; term++) {
        const double feature = feature_at(x, row, term_features[term]);
        double *column = values + (size_t)term_columns[term] * N_OUTPUTS;
        for (int output = 0; output < N_OUTPUTS; output++)
            column[output] += feature * term_weights[term * N_OUTPUTS + output];
    }
    for (size_t i = 0; i < N_SCORES; i++) values[i] -= mean_terms[i];
#else
    (void)x, (void)row, (void)values;
#endif
}

/* A row's N_SCORES scores are its SHAP values, [N_INPUTS][N_OUTPUTS]. */
static flatwood_status score(chunk *work) {
    const int n_rows = work->count;
    const block b = lay_out(work->scratch, n_rows);
    features x;
    const flatwood_status status = load_screened_features(work, 0, n_rows, true, b.room, &x);
    if (status) return status;
    if (MAX_SPLITS) fill_bands(&x, n_rows, b.features);
    memset(b.sums, 0, sizeof(points) * n_rows * N_SUMS);

    for (int32_t i = 0; i < N_TREES; i++) {
        const int32_t first = first_splits[i];
        const tree_span tree = {first, first_splits[i + 1] - first, (int32_t)leaf_starts[i], output_of(i)};
        for (size_t band = 0; band < bands_of(n_rows); band++)
            find_pulls(tree, b.features + band * N_FEATURES, b.follows, b.pulls + band * tree.n_splits);
        if (WIDTH == 1) place_leaves(tree, MIN(n_rows, TEAM), 0, b.nodes);
        for (int point = 0; point < point_counts[i]; point += POINT_LANES) {
            draw_curves(tree, first_points[i] + point, b.curves);
            add_points(tree, n_rows, point / POINT_LANES % PARTS, &b);
        }
    }
    for (int r = 0; r < n_rows; r++) {
        store_values((const double *)(b.sums + (size_t)r * N_SUMS), scores_of(work, r));
        add_terms(&x, r, scores_of(work, r));
    }
    return FLATWOOD_OK;
}
