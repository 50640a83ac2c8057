/* Runs the steps on the stored entries of a wide CSR row, at a cost that does not follow its width. Plain
 * C99.
 *
 * It is part of columns.h. The row holds no column twice. If a step refuses it, the caller takes the ordinary
 * way, which finds the culprit. */
#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#include "columns.h"
#define N_ENTRY_VALUES 3               /* what the steps hold for an entry, from its input on */
#define FEATURE_VALUE 2                /* the one of them that is its feature's value */
extern const int32_t entry_features[]; /* [N_READ] the feature that an entry at each place becomes, or -1 */
bool entry_steps(double *v, int lanes, const int32_t *places, uint64_t float32_groups);
#endif
STATIC_ASSERT(FEATURE_VALUE < N_ENTRY_VALUES);
STATIC_ASSERT(!HAS_STORED || (N_ENTRY_VALUES + 1) * (int64_t)N_READ <= N_VALUES);

typedef struct {
    int count;
    const int32_t *places; /* in read_inputs */
    const double *values;
} row_entries;

/* The entries lie in `room`, which is N_VALUES doubles. False if a step refuses the row. */
INLINE bool make_entries(const flatwood_rows *rows, int64_t row, double *room, row_entries *made) {
    int32_t *places = (int32_t *)room;
    double *v = room + N_READ;
    int count = 0;
    for (int64_t i = row_start(rows, row), end = row_start(rows, row + 1); i < end; i++) {
        const int64_t place = place_of_input(column_of(rows, i));
        if (place >= 0) places[count] = (int32_t)place, v[count++] = value_at(rows->values, is_wide(rows), i);
    }
    *made = (row_entries){count, places, v + (size_t)FEATURE_VALUE * count};
    return entry_steps(v, count, places, float32_groups_of(rows));
}

/* Writes all the features of `count` rows. False if a step refuses one. */
OUTLINE bool spread_entries(const flatwood_rows *rows, int64_t first, int count, double *room, feature_t *out,
                            layout to) {
    for (int r = 0; r < count; r++, out += to.row_stride) {
        row_entries row;
        if (!make_entries(rows, first + r, room, &row)) return false;
        for (int feature = 0; feature < N_FEATURES; feature++) out[feature * to.column_stride] = 0;
        for (int i = 0; i < row.count; i++) {
            const int feature = entry_features[row.places[i]];
            if (feature >= 0) out[feature * to.column_stride] = (feature_t)row.values[i];
        }
    }
    return true;
}
