/* Counts the terms of a text: the twin of `Vectorizer` in flatwood/ir/text.py. Plain C99. */
#include "words.h"

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define N_COLUMNS 1000 /* of a text's row */
#define MIN_WORDS 1    /* in a term */
#define MAX_WORDS 2
#define SIGNED 0      /* a term's hash also gives its sign */
#define TERM_SHIFT 21 /* with the two tables, the lexicon of terms; 0 if terms are hashed */
extern const uint32_t term_entries[];
extern const uint8_t term_spellings[];
#endif
STATIC_ASSERT(N_COLUMNS >= 1 && TERM_SHIFT < 32);
STATIC_ASSERT(1 <= MIN_WORDS && MIN_WORDS <= MAX_WORDS);

enum { FEW_TERMS = 48 };

/* Twice the term's column, plus 1 if it counts as -1. Negative for an unknown term. */
INLINE int64_t key_of(span term, uint32_t hash) {
#if TERM_SHIFT
    return 2 * look_up(term_entries, TERM_SHIFT, term_spellings, term, hash);
#else
    const uint32_t is_negative = hash >> 31;
    return (void)term, 2 * (int64_t)((is_negative ? -hash : hash) % N_COLUMNS) + (SIGNED && is_negative);
#endif
}

static int compare_keys(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void sort_keys(int64_t *keys, size_t count) {
    if (count > FEW_TERMS) {
        qsort(keys, count, sizeof *keys, compare_keys);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        const int64_t key = keys[i];
        size_t at = i;
        for (; at && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

/* Runs the next statement with `term` declared as each n-gram. */
#define EACH_NGRAM(term)                                                                                     \
    for (size_t n = MIN_WORDS; n <= MIN(MAX_WORDS, n_words); n++)                                            \
        for (size_t i = 0; i + n <= n_words; i++)                                                            \
            for (span term = {letters + starts[i], starts[i + n] - starts[i] - 1}; term.size; term.size = 0)

/* Writes the known terms' keys, ascending, and returns their number. `keys` has room for every n-gram. */
static size_t find_terms(const uint8_t *letters, const size_t *starts, size_t n_words, int64_t *keys) {
    int64_t *hashes = keys;
    EACH_NGRAM(term) {
        *hashes++ = murmur_hash(term);
#if TERM_SHIFT
        PREFETCH(home_of(term_entries, TERM_SHIFT, (uint32_t)hashes[-1])); /* so that the misses overlap */
#endif
    }
    size_t n_keys = 0;
    hashes = keys;
    EACH_NGRAM(term) {
        keys[n_keys] = key_of(term, (uint32_t)*hashes++);
        n_keys += keys[n_keys] >= 0;
    }
    sort_keys(keys, n_keys);
    return n_keys;
}

/* A `vectorizer`. */
INLINE flatwood_status count_terms(span text, entries *e) {
    uint8_t *letters = reserve(&e->letters, (uint64_t)text.size * FOLD_GROWTH + OVERREAD, 1);
    if (!letters) return FLATWOOD_NO_MEMORY;
    uint8_t *end = fold(text, letters);
    if (!end) return FLATWOOD_BAD_TEXT;
    size_t *starts = reserve(&e->word_starts, (size_t)(end - letters) / 3 + 2, sizeof(size_t));
    if (!starts) return FLATWOOD_NO_MEMORY;
    const size_t n_words = cut_words(letters, end, starts);
    if (!reserve_more(e, (uint64_t)n_words * MIN(MAX_WORDS - MIN_WORDS + 1, n_words)))
        return FLATWOOD_NO_MEMORY;

    /* The columns take the place of the keys, of which there are at least as many. */
    int64_t *columns = columns_of(e) + e->count;
    double *counts = values_of(e) + e->count;
    size_t n_columns = 0;
    for (size_t i = 0, n_keys = find_terms(letters, starts, n_words, columns); i < n_keys; i++) {
        const int64_t column = columns[i] >> 1, sign = columns[i] & 1 ? -1 : 1;
        if (!n_columns || columns[n_columns - 1] != column)
            columns[n_columns] = column, counts[n_columns++] = 0;
        counts[n_columns - 1] += (double)sign;
    }
    e->count += n_columns;
    return FLATWOOD_OK;
}
