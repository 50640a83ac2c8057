/* A linear scorer in two stages: the twin of `SparseLinear` with a gate. Plain C99.
 *
 * Outputs have places, group after group: `group_starts` bounds them and `output_at` names them. Both
 * stages' weights are CSR by feature. The second's are in the order of their `places`, so that a search
 * finds those of one group. */
#include "sparse_row.h"

typedef struct {
    double group_sums[N_GROUPS], sums[N_KEPT][LARGEST_GROUP], gains[N_KEPT];
    uint32_t kept[N_KEPT], firsts[N_KEPT], stops[N_KEPT];
} gated_scratch;

static size_t scratch_size(int n_rows) { return (void)n_rows, sizeof(gated_scratch); }

INLINE void choose_groups(const sparse_row *row, gated_scratch *s) {
    for (int g = 0; g < N_GROUPS; g++) s->group_sums[g] = 0;
    EACH_TERM(row, feature, x) {
        for (size_t i = gate_starts[feature]; i < gate_starts[feature + 1]; i++)
            s->group_sums[gate_groups[i]] += x * gate_weights[i];
    }
    for (int g = 0; g < N_GROUPS; g++) s->group_sums[g] += gate_intercepts[g];
    /* Few are kept, and a scan for each has no branch to mispredict. The sums are finite. */
    for (int j = 0; j < N_KEPT; j++) {
        int best = 0;
        double highest = -INFINITY;
        for (int g = 0; g < N_GROUPS; g++)
            best = s->group_sums[g] > highest ? g : best, highest = MAX(s->group_sums[g], highest);
        s->kept[j] = best, s->gains[j] = highest, s->group_sums[best] = -INFINITY;
        s->firsts[j] = group_starts[best], s->stops[j] = group_starts[best + 1];
    }
}

/* The searches for the kept groups go in step, so that their cache misses overlap. */
INLINE void add_term(int64_t feature, double x, gated_scratch *restrict s) {
    const size_t start = starts[feature], end = starts[feature + 1];
    if (start == end) return;
    size_t low[N_KEPT];
    for (int j = 0; j < N_KEPT; j++) low[j] = start;
    for (size_t width = end - start; width > 1; width -= width / 2)
        for (int j = 0; j < N_KEPT; j++)
            low[j] += width / 2 & -(size_t)(places[low[j] + width / 2] < s->firsts[j]);
    for (int j = 0; j < N_KEPT; j++) {
        const uint32_t first = s->firsts[j], stop = s->stops[j];
        for (size_t i = low[j] + (places[low[j]] < first); i < end && places[i] < stop; i++)
            s->sums[j][places[i] - first] += x * weights[i];
    }
}

INLINE bool is_kept(const gated_scratch *s, int output) {
    bool kept = false;
    for (int j = 0; j < N_KEPT; j++) kept |= s->kept[j] == group_of[output];
    return kept;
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
        const uint32_t first = s->firsts[j], count = s->stops[j] - first;
        double *totals = s->sums[j];
        for (uint32_t i = 0; i < count; i++) totals[i] = totals[i] + intercepts[first + i] + s->gains[j];
        if (list) offer_all(list, totals, output_at + first, count);
        for (uint32_t i = 0; scores && i < count; i++) scores[output_at[first + i]] = totals[i];
    }
    for (int k = 0; list && list->count < list->top.k && k < N_OUTPUTS; k++)
        if (!is_kept(s, k)) offer(list, -INFINITY, k);
}

static flatwood_status score(chunk *work) { return visit_rows(work, score_row); }
