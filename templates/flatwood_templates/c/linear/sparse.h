/* A linear scorer for sparse rows: the twin of `SparseLinear` without a gate. Plain C99. */
#include "sparse_row.h"

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define RUN 32         /* the terms of a dense row that are summed at a time */
typedef double sum_t;
extern const sum_t intercepts[];         /* [N_OUTPUTS] */
#define DENSE_WEIGHTS 0                  /* otherwise they are CSR, with the three tables after them */
extern const any_float weights[];        /* [N_FEATURES][N_OUTPUTS] */
extern const uint32_t starts[];          /* [N_FEATURES + 1] */
extern const any_integer outputs[];      /* of each weight */
extern const any_integer by_intercept[]; /* [N_OUTPUTS] the outputs, from the best down */
#endif
STATIC_ASSERT(RUN >= 1);

typedef struct {
    sum_t sums[N_OUTPUTS], partial[N_OUTPUTS];
    double totals[N_OUTPUTS];
    uint64_t is_touched[BITMAP_WORDS(N_OUTPUTS)];
    uint32_t touched[N_OUTPUTS];
} sparse_scratch;

static size_t scratch_size(int n_rows) { return (void)n_rows, sizeof(sparse_scratch); }

static void sum_terms(const sparse_row *row, sum_t *restrict sums) {
#if DENSE_WEIGHTS
    /* The terms' weights lie far apart, so their cache misses should overlap. */
    enum { PER_LINE = CACHE_LINE / sizeof *weights };
    EACH_TERM(row, feature, x) {
        for (int k = 0; k < MIN(N_OUTPUTS, 32 * PER_LINE); k += PER_LINE)
            PREFETCH(weights + feature * N_OUTPUTS + k);
    }
#endif
    for (int k = 0; k < N_OUTPUTS; k++) sums[k] = 0;
    EACH_TERM(row, feature, x) {
#if DENSE_WEIGHTS
        for (int k = 0; k < N_OUTPUTS; k++) sums[k] += (sum_t)x * weights[feature * N_OUTPUTS + k];
#else
        for (size_t i = starts[feature]; i < starts[feature + 1]; i++)
            sums[outputs[i]] += (sum_t)x * weights[i];
#endif
    }
}

/* Stored entries are added in SciPy's order. A dense row goes in runs, which keeps its rounding error small.
 */
INLINE void sum_row(const sparse_row *row, sparse_scratch *s) {
    sparse_row run = *row;
    run.end = row->stored_in ? row->end : MIN(RUN, row->end);
    sum_terms(&run, s->sums);
    while (run.end < row->end) {
        run.start = run.end, run.end = MIN(run.end + RUN, row->end);
        sum_terms(&run, s->partial);
        for (int k = 0; k < N_OUTPUTS; k++) s->sums[k] += s->partial[k];
    }
}

static void score_row(chunk *work, int r, const sparse_row *row) {
    sparse_scratch *s = work->scratch;
    double *restrict scores = work->shortlists ? s->totals : scores_of(work, r);
    sum_row(row, s);
    for (int k = 0; k < N_OUTPUTS; k++) scores[k] = s->sums[k] + intercepts[k];
    if (work->shortlists) offer_all(work->shortlists + r, scores, NULL, N_OUTPUTS);
}

#if DENSE_WEIGHTS
static flatwood_status score(chunk *work) { return visit_rows(work, score_row); }
#else
/* An output that no term touches scores its intercept, so only the best few of those are looked at. */
static void select_row(chunk *work, int r, const sparse_row *row) {
    sparse_scratch *s = work->scratch;
    shortlist *list = work->shortlists + r;
    size_t n_touched = 0;
    EACH_TERM(row, feature, x) {
        for (size_t i = starts[feature]; i < starts[feature + 1]; i++) {
            const uint32_t k = outputs[i];
            if (!is_marked(s->is_touched, k))
                mark(s->is_touched, k), s->touched[n_touched++] = k, s->sums[k] = 0;
            s->sums[k] += (sum_t)x * weights[i];
        }
    }
    for (size_t i = 0; i < n_touched; i++)
        offer(list, s->sums[s->touched[i]] + intercepts[s->touched[i]], s->touched[i]);
    for (int i = 0; i < N_OUTPUTS; i++) {
        const uint32_t k = by_intercept[i];
        if (!is_marked(s->is_touched, k) && !offer(list, (sum_t)0 + intercepts[k], k)) break;
    }
    for (size_t i = 0; i < n_touched; i++) s->is_touched[s->touched[i] / 64] = 0;
}

static flatwood_status score(chunk *work) {
    if (!work->shortlists || !STORED_TERMS_ONLY || !work->rows->row_starts)
        return visit_rows(work, score_row);
    sparse_scratch *s = work->scratch;
    memset(s->is_touched, 0, sizeof s->is_touched);
    return visit_rows(work, select_row);
}
#endif
