/* Scores tiny and ordinary rows in each mode. Prints, for each, whether the answers and the mode held. */
#include <stdio.h>
#include <string.h>

#include "flatwood.h"
#include "float_modes.c"

enum { N_ROWS = 60000 };
static double cells[N_ROWS][2], expected[N_ROWS], scores[N_ROWS];

int main(void) {
    for (int i = 0; i < N_ROWS; i++) cells[i][0] = (i % 3 - 1) * 1e-42 * (i % 2), cells[i][1] = i / 7.0;
    const flatwood_rows rows = {
        .values = cells, .value_type = FLATWOOD_FLOAT64, .n_rows = N_ROWS, .n_columns = 2};
    const flatwood_options threads = {.n_threads = 4};
    if (flatwood_score(FLATWOOD_PREDICT, &rows, expected, FLATWOOD_FLOAT64, NULL, NULL)) return 1;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        set_mode(modes[i]);
        if (flatwood_score(FLATWOOD_PREDICT, &rows, scores, FLATWOOD_FLOAT64, &threads, NULL)) return 1;
        printf("%d%d\n", !memcmp(scores, expected, sizeof scores), get_mode() == modes[i]);
    }
    return 0;
}
