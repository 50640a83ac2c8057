/* Scores tab-separated rows from standard input, with no Python. An empty field is a missing value.
 *
 *     flatwood compile model.pkl -o libranker.so --no-python --prefix ranker
 *     cc examples/client.c -I. -L. -lranker -Wl,-rpath,. -o client
 *     ./client < rows.tsv
 */
#define _POSIX_C_SOURCE 200809L /* for getline */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ranker.h"

/* Fills `row` from a line, which it takes apart. Returns null, or what is wrong at `*column`. */
static const char *read_row(char *line, double *row, int64_t *column) {
    line[strcspn(line, "\r\n")] = '\0';
    for (*column = 0; *column < ranker_n_inputs(); ++*column) {
        const size_t length = strcspn(line, "\t");
        const int is_last = !line[length];
        if (is_last != (*column == ranker_n_inputs() - 1)) return ranker_status_text(FLATWOOD_WRONG_WIDTH);
        line[length] = '\0';

        row[*column] = NAN;
        const int32_t status =
            length ? ranker_encode(*column, line, (int64_t)length, row + *column) : FLATWOOD_OK;
        if (status == FLATWOOD_BAD_ARGUMENT) { /* this column takes numbers */
            char *end;
            row[*column] = strtod(line, &end);
            if (*end) return "not a number";
        } else if (status) {
            return ranker_status_text(status);
        }
        line += length + 1;
    }
    return NULL;
}

/* A call costs far less for each row when it is given many, as a server would. */
static const char *print_scores(const double *row, double *scores, int64_t *column) {
    const flatwood_rows rows = {
        .values = row,
        .value_type = FLATWOOD_FLOAT64,
        .n_rows = 1,
        .n_columns = ranker_n_inputs(),
    };
    flatwood_fault fault;
    const int32_t status = ranker_score(FLATWOOD_RAW_SCORES, &rows, scores, FLATWOOD_FLOAT64, NULL, &fault);
    *column = fault.column;
    if (status) return ranker_status_text(status);
    const int64_t width = ranker_output_width(FLATWOOD_RAW_SCORES);
    for (int64_t i = 0; i < width; i++) printf("%.17g%c", scores[i], i + 1 < width ? '\t' : '\n');
    return NULL;
}

int main(void) {
    if (ranker_format_version() != FLATWOOD_FORMAT_VERSION)
        return fputs("ranker.h does not belong to this library\n", stderr), 1;
    double *row = calloc(ranker_n_inputs() + ranker_output_width(FLATWOOD_RAW_SCORES), sizeof *row);
    if (!row) return perror("calloc"), 1;

    const char *problem = NULL;
    char *line = NULL;
    size_t capacity = 0;
    for (long number = 1; !problem && getline(&line, &capacity, stdin) > 0; number++) {
        int64_t column;
        problem = read_row(line, row, &column);
        if (!problem) problem = print_scores(row, row + ranker_n_inputs(), &column);
        if (problem) fprintf(stderr, "line %ld, field %lld: %s\n", number, (long long)column + 1, problem);
    }
    free(line);
    free(row);
    return problem != NULL;
}
