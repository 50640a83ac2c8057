/* A linear scorer in two stages: the twin of `SparseLinear` with a gate. Plain C99.
 *
 * Both stages' weights are CSR by feature. A common feature stores its zeros too, so that its weights are
 * added as vectors, without a search. */
#include "sparse_row.h"

#ifndef FLATWOOD_MODEL                  /* Parameters, with examples for editors. */
#define N_GROUPS 8                      /* of outputs */
#define N_KEPT 2                        /* the best groups, whose outputs are scored */
#define GROUP_PLACES 4                  /* in each group; its outputs take the first */
extern const any_integer group_sizes[]; /* [N_GROUPS] */
extern const any_integer group_of[];    /* [N_OUTPUTS] */
extern const uint32_t output_at[];      /* [N_GROUPS][GROUP_PLACES] */
extern const uint32_t gate_starts[];    /* [N_FEATURES + 1] the first stage, which scores the groups */
extern const any_integer gate_groups[];
extern const any_float gate_weights[];
extern const any_float gate_intercepts[]; /* [N_GROUPS] */
extern const uint32_t starts[];           /* [N_FEATURES + 1] the second, which scores the places */
extern const any_integer places[];        /* ascending for each feature */
extern const any_float weights[];
extern const double intercepts[]; /* [N_GROUPS][GROUP_PLACES] */
#endif
STATIC_ASSERT(1 <= N_KEPT && N_KEPT <= N_GROUPS && GROUP_PLACES % 4 == 0);

/* To add up to FEW_WEIGHTS, most of them in vain, is quicker than to search them. */
enum { FEW_WEIGHTS = 16 * N_KEPT, NOT_KEPT = N_KEPT };

/* `rank` is each group's index in `kept`, `gains` and `sums`. Nothing reads sums[NOT_KEPT]. */
typedef struct {
    double sums[N_KEPT + 1][GROUP_PLACES], group_sums[N_GROUPS], gains[N_KEPT];
    uint32_t kept[N_KEPT], rank[N_GROUPS];
} gated_scratch;

static size_t scratch_size(int n_rows) { return (void)n_rows, sizeof(gated_scratch); }

INLINE void choose_groups(const sparse_row *row, gated_scratch *restrict s) {
    for (int g = 0; g < N_GROUPS; g++) s->group_sums[g] = 0, s->rank[g] = NOT_KEPT;
    EACH_TERM(row, feature, x) {
        const size_t start = gate_starts[feature], end = gate_starts[feature + 1];
        if (end - start == N_GROUPS)
            for (size_t g = 0; g < N_GROUPS; g++) s->group_sums[g] += x * gate_weights[start + g];
        else
            for (size_t i = start; i < end; i++) s->group_sums[gate_groups[i]] += x * gate_weights[i];
    }
    for (int g = 0; g < N_GROUPS; g++) s->group_sums[g] += gate_intercepts[g];
    /* Few are kept, and a scan for each has no branch to mispredict. The sums are finite. */
    for (int j = 0; j < N_KEPT; j++) {
        int best = 0;
        double highest = -INFINITY;
        for (int g = 0; g < N_GROUPS; g++)
            best = s->group_sums[g] > highest ? g : best, highest = MAX(s->group_sums[g], highest);
        s->kept[j] = best, s->rank[best] = j, s->gains[j] = highest, s->group_sums[best] = -INFINITY;
    }
}

INLINE size_t first_place(const gated_scratch *s, int j) { return (size_t)s->kept[j] * GROUP_PLACES; }

/* The searches for the kept groups go in step, so that their cache misses overlap. */
INLINE void add_by_search(size_t start, size_t end, double x, gated_scratch *restrict s) {
    size_t low[N_KEPT];
    for (int j = 0; j < N_KEPT; j++) low[j] = start;
    for (size_t width = end - start; width > 1; width -= width / 2)
        for (int j = 0; j < N_KEPT; j++)
            low[j] += width / 2 & -(size_t)(places[low[j] + width / 2] < first_place(s, j));
    for (int j = 0; j < N_KEPT; j++) {
        const size_t first = first_place(s, j);
        for (size_t i = low[j] + (places[low[j]] < first); i < end && places[i] < first + GROUP_PLACES; i++)
            s->sums[j][places[i] - first] += x * weights[i];
    }
}

INLINE void add_term(int64_t feature, double x, gated_scratch *restrict s) {
    const size_t start = starts[feature], end = starts[feature + 1];
    if (end - start == (size_t)N_GROUPS * GROUP_PLACES)
        for (int j = 0; j < N_KEPT; j++)
            for (size_t i = 0, first = start + first_place(s, j); i < GROUP_PLACES; i++)
                s->sums[j][i] += x * weights[first + i];
    else if (end - start <= FEW_WEIGHTS)
        for (size_t i = start; i < end; i++)
            s->sums[s->rank[places[i] / GROUP_PLACES]][places[i] % GROUP_PLACES] += x * weights[i];
    else
        add_by_search(start, end, x, s);
}

static void score_row(chunk *work, int r, const sparse_row *row) {
    gated_scratch *s = work->scratch;
    EACH_TERM(row, feature, x) { PREFETCH(places + starts[feature]), PREFETCH(weights + starts[feature]); }
    choose_groups(row, s);
    memset(s->sums, 0, sizeof s->sums);
    EACH_TERM(row, feature, x) { add_term(feature, x, s); }

    shortlist *list = work->shortlists ? work->shortlists + r : NULL;
    double *scores = list ? NULL : scores_of(work, r);
    for (int k = 0; scores && k < N_OUTPUTS; k++) scores[k] = -INFINITY;
    for (int j = 0; j < N_KEPT; j++) {
        const size_t first = first_place(s, j), count = group_sizes[s->kept[j]];
        double *totals = s->sums[j];
        for (size_t i = 0; i < GROUP_PLACES; i++) totals[i] = totals[i] + intercepts[first + i] + s->gains[j];
        if (list) offer_all(list, totals, output_at + first, (int64_t)count);
        for (size_t i = 0; scores && i < count; i++) scores[output_at[first + i]] = totals[i];
    }
    for (int k = 0; list && list->count < list->top.k && k < N_OUTPUTS; k++)
        if (s->rank[group_of[k]] == NOT_KEPT) offer(list, -INFINITY, k);
}

static flatwood_status score(chunk *work) { return visit_rows(work, score_row); }
