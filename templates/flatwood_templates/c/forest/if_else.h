/* A forest's scorer as plain branches, one row at a time. Plain C99. */
#include "leaves.h"
#include "splits.h"

#ifndef FLATWOOD_MODEL                                         /* Parameters, with examples for editors. */
extern const any_integer leaf_numbers[];                       /* [entries] the source library's */
extern size_t (*const tree_functions[])(const threshold_t *x); /* [N_TREES] each gives a row's entry */
#endif

typedef struct {
    double room[FEATURE_ROOM(1)];
    threshold_t row[N_FEATURES];
    sum_t sums[N_OUTPUTS];
} if_else_scratch;

#if N_SET_FEATURES
static bool in_set(uint32_t offset, threshold_t x) { return has_bit(offset + class_of(x)); }
#endif

static size_t scratch_size(int n_rows) { return (void)n_rows, sizeof(if_else_scratch); }

static flatwood_status score(chunk *work) {
    if_else_scratch *s = work->scratch;
    for (int r = 0; r < work->count; r++) {
        features x;
        flatwood_status status = load_screened_features(work, r, 1, false, s->room, &x);
        if (status) return status;
        for (int i = 0; i < N_FEATURES; i++) s->row[i] = (threshold_t)value_at(x.values, x.wide, i);
        start_sums(s->sums);
        for (int tree = 0; tree < N_TREES; tree++) {
            const size_t entry = tree_functions[tree](s->row);
            if (work->leaves) work->leaves[(size_t)r * N_TREES + tree] = leaf_numbers[entry];
            add_leaf(s->sums + output_of(tree), leaf_values + entry * WIDTH, &x, 0);
        }
        store_sums(work, r, s->sums);
    }
    return FLATWOOD_OK;
}
