/* Gives a sparse scorer its rows one at a time, as their non-zero features. Plain C99. */
#include <stdlib.h>

#include "../api/shortlist.h"
#include "../steps/columns.h"

/* Entries `start` to `end` of `values`. They are the features in order, unless `stored_in` is set. */
typedef struct {
    const flatwood_rows *stored_in;
    const void *values;
    bool wide;
    int64_t start, end;
} sparse_row;

INLINE int64_t feature_of(const sparse_row *row, int64_t i) {
    return row->stored_in ? place_of_input(column_of(row->stored_in, i)) : i;
}

/* Runs the next statement with `feature` and its value `x` declared. */
#define EACH_TERM(row, feature, x)                                                                           \
    for (int64_t entry_ = (row)->start, feature; entry_ < (row)->end; entry_++)                              \
        for (double x = value_at((row)->values, (row)->wide, entry_);                                        \
             x != 0 && (feature = feature_of(row, entry_)) >= 0; x = 0)

#define BITMAP_WORDS(n_bits) (((n_bits) + 63) / 64)

INLINE bool is_marked(const uint64_t *bitmap, size_t i) { return bitmap[i / 64] >> i % 64 & 1; }
INLINE void mark(uint64_t *bitmap, size_t i) { bitmap[i / 64] |= UINT64_C(1) << i % 64; }

/* Calls `visit` for each row of the chunk, with its number there. */
INLINE flatwood_status visit_rows(chunk *work, void visit(chunk *, int, const sparse_row *)) {
    const flatwood_rows *rows = work->rows;
    flatwood_status status = screen_rows(work, 0, work->count);
    if (STORED_TERMS_ONLY && rows->row_starts) {
        for (int r = 0; !status && r < work->count; r++) {
            const int64_t start = row_start(rows, work->first + r),
                          end = row_start(rows, work->first + r + 1);
            visit(work, r, &(sparse_row){rows, rows->values, is_wide(rows), start, end});
        }
        return status;
    }
    /* Not from the scratch, which every call would then pay for: it can be megabytes. */
    double *room = malloc(FEATURE_ROOM(1) * sizeof(double));
    if (!room) return FLATWOOD_NO_MEMORY;
    for (int r = 0; !status && r < work->count; r++) {
        features x;
        status = load_features(work, r, 1, false, room, &x);
        if (!status) visit(work, r, &(sparse_row){NULL, x.values, x.wide, 0, N_FEATURES});
    }
    free(room);
    return status;
}
