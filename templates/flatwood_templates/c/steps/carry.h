/* Stands among the scorers to hand features to the head, or to an output, as they are. Plain C99. */
#include "columns.h"

#ifndef FLATWOOD_MODEL                   /* Parameters, with examples for editors. */
extern const int32_t carried_features[]; /* [N_OUTPUTS] the feature that becomes each score */
#endif

enum { LOADED_ROWS = 32 };

static size_t scratch_size(int n_rows) { return FEATURE_ROOM(MIN(n_rows, LOADED_ROWS)) * sizeof(double); }

static flatwood_status score(chunk *work) {
    for (int start = 0; start < work->count; start += LOADED_ROWS) {
        const int count = MIN(work->count - start, LOADED_ROWS);
        features x;
        const flatwood_status status = load_screened_features(work, start, count, false, work->scratch, &x);
        if (status) return status;
        for (int r = 0; r < count; r++) {
            double *restrict scores = scores_of(work, start + r);
            for (int k = 0; k < N_OUTPUTS; k++) scores[k] = feature_at(&x, r, carried_features[k]);
        }
    }
    return FLATWOOD_OK;
}
