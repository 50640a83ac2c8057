/* The product of some rows and the weights of several outputs, in tiles of sums that stay in registers.
 *
 * A lane of a vector is one output, and each sum takes its terms in order, a run at a time. So the bits do
 * not depend on the tile or on the vector's width, which is 1 without GNU C. */
#include "dot.h"

#if !defined(__GNUC__)
#define WIDEST_SUMS 1
#elif defined(FLATWOOD_AVX512)
#define WIDEST_SUMS 8
#elif defined(FLATWOOD_AVX2)
#define WIDEST_SUMS 4
#else
#define WIDEST_SUMS 2
#endif

enum {
    SUM_LANES = MIN(WIDEST_SUMS, WEIGHT_STRIDE),
    N_VECTORS = ROUND_UP(N_OUTPUTS, SUM_LANES) / SUM_LANES,
    N_TOTALS = N_VECTORS * SUM_LANES,
    TILE_VECTORS = WIDEST_SUMS == 8 ? 4 : 2,
    TILE_ROWS = N_VECTORS == 1 ? 8 : 4,
    ROW_VECTORS = 8, /* of the tile of a lone row */
    RUN_TERMS = MIN(RUN, N_TERMS),
    PRODUCT_ROOM = N_TOTALS + RUN_TERMS /* the doubles that `multiply` needs for each row */
};
STATIC_ASSERT(N_TOTALS <= WEIGHT_STRIDE);

#ifdef __GNUC__
typedef double sums_t __attribute__((vector_size(SUM_LANES * sizeof(double)), aligned(8), may_alias));
#else
typedef double sums_t;
#endif

/* One run of terms: `count` values of each row, and their weights. The first run adds to the intercepts. */
typedef struct {
    const double *values;
    int64_t row_stride;
    const double *weights;
    int count;
    bool is_first;
} run;

INLINE void add_tile(const run *t, int row, int n_rows, int vector, int n_vectors, double *restrict totals) {
    const double *x = t->values + row * t->row_stride, *w = t->weights + vector * SUM_LANES;
    const sums_t zero = {0};
    sums_t sums[TILE_ROWS][ROW_VECTORS];
    UNROLLED_FOR (int r = 0; r < n_rows; r++)
        UNROLLED_FOR (int k = 0; k < n_vectors; k++) sums[r][k] = zero;
    for (int i = 0; i < t->count; i++, w += WEIGHT_STRIDE)
        UNROLLED_FOR (int r = 0; r < n_rows; r++)
            UNROLLED_FOR (int k = 0; k < n_vectors; k++)
                sums[r][k] += x[r * t->row_stride + i] * ((const sums_t *)w)[k];
    UNROLLED_FOR (int r = 0; r < n_rows; r++) {
        sums_t *to = (sums_t *)(totals + (size_t)(row + r) * N_TOTALS) + vector;
        const sums_t *from = t->is_first ? (const sums_t *)intercepts + vector : to;
        UNROLLED_FOR (int k = 0; k < n_vectors; k++) to[k] = from[k] + sums[r][k];
    }
}

/* Each band of weights stays in the first cache while the rows from `first` to `end` go by. */
INLINE void add_run(const run *t, int first, int end, int n_rows, int band, double *restrict totals) {
    const int rest = N_VECTORS % band;
    for (int vector = 0; vector < N_VECTORS - rest; vector += band)
        for (int r = first; r < end; r += n_rows) add_tile(t, r, n_rows, vector, band, totals);
    for (int r = first; rest && r < end; r += n_rows) add_tile(t, r, n_rows, N_VECTORS - rest, rest, totals);
}

/* `room` holds PRODUCT_ROOM doubles for each row. The features' column stride is 1. */
OUTLINE void multiply(const features *x, int n_rows, double *restrict room, double *restrict scores) {
    double *totals = room, *widened = room + (size_t)n_rows * N_TOTALS;
    const int tiled = n_rows - n_rows % TILE_ROWS;
    for (int start = 0; start < N_TERMS; start += RUN) {
        run t = {widened, RUN_TERMS, (const double *)weights + (size_t)start * WEIGHT_STRIDE,
                 MIN(RUN, N_TERMS - start), !start};
        if (x->wide)
            t.values = (const double *)x->values + start, t.row_stride = x->row_stride;
        else
            for (int r = 0; r < n_rows; r++)
                for (int i = 0; i < t.count; i++)
                    widened[r * RUN_TERMS + i] = ((const float *)x->values)[r * x->row_stride + start + i];
        add_run(&t, 0, tiled, TILE_ROWS, TILE_VECTORS, totals);
        add_run(&t, tiled, n_rows, 1, ROW_VECTORS, totals);
    }
    for (int r = 0; r < n_rows; r++)
        for (int k = 0; k < N_OUTPUTS; k++)
            scores[(size_t)r * N_SCORES + k] = totals[(size_t)r * N_TOTALS + k];
}
