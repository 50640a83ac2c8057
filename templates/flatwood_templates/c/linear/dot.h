/* A linear scorer's weights, and the dot product of a lone output, for rows that lie in either order. Plain
 * C99.
 *
 * Both ways add in the same order, so they give the same bits. Within a run of LONG_RUN terms, term i goes
 * to partial sum i % PARTIAL_SUMS. Those join in pairs, and are followed by the terms that do not fill a
 * last four. The runs follow the intercept. */
#ifndef FLATWOOD_DOT_H
#define FLATWOOD_DOT_H

#include "../steps/columns.h"

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define N_TERMS 8
#define RUN 32          /* terms are summed in runs, which keeps the rounding error of a wide row small */
#define WEIGHT_STRIDE 8 /* N_OUTPUTS; for product.h, with zeros up to whole vectors */
typedef double weight_t;
extern const weight_t weights[];    /* [N_TERMS][WEIGHT_STRIDE] */
extern const weight_t intercepts[]; /* [WEIGHT_STRIDE] */
#endif
STATIC_ASSERT(N_TERMS >= 0 && RUN >= 1);

enum { PARTIAL_SUMS = 8, LONG_RUN = RUN * PARTIAL_SUMS, REST = N_TERMS % LONG_RUN };

/* The doubles that dot_columns needs for each row. */
enum { DOT_ROOM = PARTIAL_SUMS + 1 };

/* Compilers do not vectorise these sums reliably by themselves. */
#ifdef __GNUC__
typedef double four_sums __attribute__((vector_size(4 * sizeof(double))));

INLINE void add_four(four_sums *sums, const void *row, bool wide, int i) {
    const four_sums x = {value_at(row, wide, i), value_at(row, wide, i + 1), value_at(row, wide, i + 2),
                         value_at(row, wide, i + 3)};
    *sums += x * (four_sums){weights[i], weights[i + 1], weights[i + 2], weights[i + 3]};
}
#else
typedef double four_sums[4];

INLINE void add_four(four_sums *sums, const void *row, bool wide, int i) {
    for (int j = 0; j < 4; j++) (*sums)[j] += value_at(row, wide, i + j) * weights[i + j];
}
#endif

#define JOIN_SUMS(sum) (((sum(0) + sum(4)) + (sum(2) + sum(6))) + ((sum(1) + sum(5)) + (sum(3) + sum(7))))

INLINE double run_of_row(const void *row, bool wide, int start, int count) {
    four_sums sums[2] = {{0}, {0}};
    const int rest = start + count / PARTIAL_SUMS * PARTIAL_SUMS;
    UNROLLED_BY_8_FOR (int i = start; i < rest; i += PARTIAL_SUMS)
        add_four(sums, row, wide, i), add_four(sums + 1, row, wide, i + 4);
    if (count % PARTIAL_SUMS >= 4) add_four(sums, row, wide, rest);
#define SUM_OF_ROW(j) sums[j / 4][j % 4]
    double total = JOIN_SUMS(SUM_OF_ROW);
    UNROLLED_FOR (int i = count / 4 * 4; i < count; i++)
        total += value_at(row, wide, start + i) * weights[start + i];
    return total;
}

INLINE double dot_row(const void *row, bool wide) {
    double total = intercepts[0];
    for (int start = 0; start < N_TERMS - REST; start += LONG_RUN)
        total += run_of_row(row, wide, start, LONG_RUN);
    return total + run_of_row(row, wide, N_TERMS - REST, REST);
}

/* Adds `band` columns, `step` apart from column `i` on, to a sum for each of the chunk's rows, or to 0. */
INLINE void add_band(const chunk *work, bool wide, int i, int step, int band, bool to_zero,
                     double *restrict sums) {
    const int64_t stride = work->rows->column_stride, count = work->count;
    const void *restrict x = address_of(work->rows->values, wide, work->first + i * stride);
    const weight_t *restrict weight = weights + i;
    for (int64_t r = 0; r < count; r++) {
        double sum = to_zero ? 0 : sums[r];
        UNROLLED_FOR (int k = 0; k < band; k++)
            sum += value_at(x, wide, k * step * stride + r) * weight[k * step];
        sums[r] = sum;
    }
}

/* One run's sum for each row, left in the first of PARTIAL_SUMS arrays. A few columns are read at a time. */
INLINE void run_of_columns(const chunk *work, bool wide, int start, int end, double *restrict sums) {
    enum {
        BAND = 4,
        FIRST_BAND = MIN(REST / PARTIAL_SUMS, 6)
    }; /* every partial sum has at least that many terms */
    const size_t n = (size_t)work->count;
    const int whole = end / 4 * 4;
    for (int j = 0; j < PARTIAL_SUMS; j++) {
        add_band(work, wide, start + j, PARTIAL_SUMS, FIRST_BAND, true, sums + j * n);
        int i = start + j + FIRST_BAND * PARTIAL_SUMS;
        for (; i + (BAND - 1) * PARTIAL_SUMS < whole; i += BAND * PARTIAL_SUMS)
            add_band(work, wide, i, PARTIAL_SUMS, BAND, false, sums + j * n);
        for (; i < whole; i += PARTIAL_SUMS) add_band(work, wide, i, PARTIAL_SUMS, 1, false, sums + j * n);
    }
#define SUM_OF_COLUMNS(j) sums[j * n + r]
    for (size_t r = 0; r < n; r++) sums[r] = JOIN_SUMS(SUM_OF_COLUMNS);
    if (whole < end) add_band(work, wide, whole, 1, N_TERMS % 4, false, sums);
}

/* Scores a chunk of dense rows whose row stride is 1. Returns whether every score is finite. */
OUTLINE bool dot_columns(const chunk *work) {
    const size_t n = (size_t)work->count;
    double *restrict totals = work->scratch, *restrict sums = totals + n;
    for (int start = 0; start <= N_TERMS; start += LONG_RUN) {
        if (is_wide(work->rows))
            run_of_columns(work, true, start, MIN(start + LONG_RUN, N_TERMS), sums);
        else
            run_of_columns(work, false, start, MIN(start + LONG_RUN, N_TERMS), sums);
        for (size_t r = 0; r < n; r++) totals[r] = (start ? totals[r] : intercepts[0]) + sums[r];
    }
    bool finite = true;
    for (int r = 0; r < work->count; r++) finite &= isfinite(*scores_of(work, r) = totals[r]) != 0;
    return finite;
}

#endif
