/* Counts the terms of a text: the twin of `Vectorizer` in flatwood/ir/text.py. Plain C99. */
#include "words.h"

#ifndef FLATWOOD_MODEL  /* Parameters, with examples for editors. */
#define N_COLUMNS 1000  /* of a text's row */
#define OF_CHARACTERS 0 /* a term's units are characters, and not words */
#define WITHIN_WORDS 0  /* a term's characters are those of one word, with a space at each end */
#define MIN_UNITS 1     /* in a term */
#define MAX_UNITS 2
#define SIGNED 0               /* a term's hash also gives its sign */
#define REFUSES_SPECIAL_CASE 0 /* see has_special_case */
#define TERM_SHIFT 21          /* with the two tables, the lexicon of terms; 0 if terms are hashed */
extern const uint32_t term_entries[];
extern const uint8_t term_spellings[];
#endif
STATIC_ASSERT(N_COLUMNS >= 1 && TERM_SHIFT < 32);
STATIC_ASSERT(1 <= MIN_UNITS && MIN_UNITS <= MAX_UNITS && WITHIN_WORDS <= OF_CHARACTERS);

enum { FEW_TERMS = 48, DIGIT_BITS = 8, N_DIGITS = 1 << DIGIT_BITS };

/* Twice the term's column, plus 1 if it counts as -1. Negative for an unknown term. */
INLINE int64_t key_of(span term, uint32_t hash) {
#if TERM_SHIFT
    return 2 * look_up(term_entries, TERM_SHIFT, term_spellings, term, hash);
#else
    const uint32_t is_negative = hash >> 31;
    return (void)term, 2 * (int64_t)((is_negative ? -hash : hash) % N_COLUMNS) + (SIGNED && is_negative);
#endif
}

/* A radix sort, from the lowest digit up. `spare` has room for as many keys. */
static void sort_many_keys(int64_t *keys, int64_t *spare, size_t count) {
    int64_t *from = keys, *to = spare;
    for (int shift = 0; (2 * (int64_t)N_COLUMNS - 1) >> shift; shift += DIGIT_BITS) {
        size_t places[N_DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++) places[(from[i] >> shift & (N_DIGITS - 1)) + 1]++;
        for (int digit = 1; digit < N_DIGITS; digit++) places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++) to[places[from[i] >> shift & (N_DIGITS - 1)]++] = from[i];
        int64_t *const sorted = to;
        to = from, from = sorted;
    }
    if (from != keys) memcpy(keys, from, count * sizeof *keys);
}

static void sort_keys(int64_t *keys, int64_t *spare, size_t count) {
    if (count > FEW_TERMS) {
        sort_many_keys(keys, spare, count);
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
    for (size_t n = WITHIN_WORDS ? MIN(MIN_UNITS, n_units) : MIN_UNITS; n <= MIN(MAX_UNITS, n_units); n++)   \
        for (size_t i = 0; i + n <= n_units; i++)                                                            \
            for (span term = {letters + starts[i], starts[i + n] - starts[i] - !OF_CHARACTERS}; term.size;   \
                 term.size = 0)

/* Writes the known terms' keys, and returns their number. `keys` has room for every n-gram. */
static size_t find_terms(const uint8_t *letters, const size_t *starts, size_t n_units, int64_t *keys) {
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
    return n_keys;
}

/* The same for each word by itself, among characters that start and end with a space. */
static size_t find_within_words(const uint8_t *letters, const size_t *starts, size_t n_units, int64_t *keys) {
    size_t n_keys = 0;
    for (size_t first = 0, last = 1; last < n_units; last++)
        if (letters[starts[last]] == ' ')
            n_keys += find_terms(letters, starts + first, last - first + 1, keys + n_keys), first = last;
    return n_keys;
}

/* A `vectorizer`. */
INLINE flatwood_status count_terms(span text, entries *e) {
    uint8_t *letters = reserve(&e->letters, (uint64_t)text.size * FOLD_GROWTH + 2 + OVERREAD, 1);
    if (!letters) return FLATWOOD_NO_MEMORY;
    uint8_t *end = fold(text, letters + WITHIN_WORDS);
    if (!end) return FLATWOOD_BAD_TEXT;
    if (REFUSES_SPECIAL_CASE && has_special_case(text)) return FLATWOOD_SPECIAL_CASE;
    if (WITHIN_WORDS) *letters = *end++ = ' ';
    const size_t least_unit_size = OF_CHARACTERS ? 1 : MIN_LETTERS + 1;
    size_t *starts = reserve(&e->unit_starts, (size_t)(end - letters) / least_unit_size + 2, sizeof(size_t));
    if (!starts) return FLATWOOD_NO_MEMORY;
    const size_t n_units =
        OF_CHARACTERS ? cut_characters(letters, end, starts, WITHIN_WORDS) : cut_words(letters, end, starts);
    /* Two words share the space between them, so it can start a term of each. */
    const uint64_t n_places = (uint64_t)n_units * (WITHIN_WORDS ? 2 : 1);
    if (!reserve_more(e, n_places * MIN(MAX_UNITS - MIN_UNITS + 1, n_units))) return FLATWOOD_NO_MEMORY;

    /* The columns take the place of the keys, of which there are at least as many. */
    int64_t *columns = columns_of(e) + e->count;
    double *counts = values_of(e) + e->count;
    const size_t n_keys = (WITHIN_WORDS ? find_within_words : find_terms)(letters, starts, n_units, columns);
    sort_keys(columns, (int64_t *)(void *)counts, n_keys);
    size_t n_columns = 0;
    for (size_t i = 0; i < n_keys; i++) {
        const int64_t column = columns[i] >> 1, sign = columns[i] & 1 ? -1 : 1;
        if (!n_columns || columns[n_columns - 1] != column)
            columns[n_columns] = column, counts[n_columns++] = 0;
        counts[n_columns - 1] += (double)sign;
    }
    e->count += n_columns;
    return FLATWOOD_OK;
}
