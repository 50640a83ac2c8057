/* Turns the text of a category into its code. Plain C99. */
#include "../api/common.h"

#ifndef FLATWOOD_MODEL                      /* Parameters, with examples for editors. */
#define N_VOCABULARIES 2                    /* the columns that take text */
#define HAS_HASHED_TEXT 1                   /* in some of them, a text's code is its hash */
extern const int32_t vocabulary_columns[];  /* [N_VOCABULARIES] ascending */
extern const double vocabulary_unknown[];   /* [N_VOCABULARIES] the code of other texts; -inf refuses */
extern const int64_t vocabulary_starts[];   /* of each one's buckets: a power of two, or none if hashed */
extern const uint32_t vocabulary_buckets[]; /* 1 + an entry, or 0; collisions move to the next bucket */
extern const int32_t vocabulary_codes[];    /* [entries] */
extern const uint32_t vocabulary_offsets[]; /* [entries + 1] in vocabulary_text */
extern const uint8_t vocabulary_text[];
#endif

#if HAS_HASHED_TEXT
#include "cityhash.h"
#endif

/* Up to eight bytes as a little-endian number. Compilers turn each group of four into one load. */
static inline uint64_t four_bytes(const uint8_t *b) {
    return (uint32_t)b[0] | (uint32_t)b[1] << 8 | (uint32_t)b[2] << 16 | (uint32_t)b[3] << 24;
}

static inline uint64_t few_bytes(const uint8_t *b, size_t count) {
    if (count >= 4) return four_bytes(b) | four_bytes(b + count - 4) << 8 * (count - 4);
    if (!count) return 0;
    return b[0] | (uint64_t)b[count / 2] << 8 * (count / 2) | (uint64_t)b[count - 1] << 8 * (count - 1);
}

static inline uint64_t mix_word(uint64_t state, uint64_t word) {
    state = (state ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return state ^ state >> 32;
}

/* The last word overlaps the one before it, so that nothing past the text is read. */
static inline uint64_t hash_text(const uint8_t *text, size_t length) {
    uint64_t state = length;
    if (length <= 8) return mix_word(state, few_bytes(text, length));
    for (size_t start = 0; start + 8 < length; start += 8)
        state = mix_word(state, few_bytes(text + start, 8));
    return mix_word(state, few_bytes(text + length - 8, 8));
}

/* The number of a column's vocabulary, or -1. */
static int32_t find_vocabulary(int64_t column) {
    int32_t low = 0, high = N_VOCABULARIES - 1;
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        if (vocabulary_columns[middle] < column)
            low = middle + 1;
        else
            high = middle;
    }
    return N_VOCABULARIES && vocabulary_columns[low] == column ? low : -1;
}

static inline double find_code(int32_t vocabulary, const char *text, size_t length) {
    const uint32_t *buckets = vocabulary_buckets + vocabulary_starts[vocabulary];
    uint64_t size = (uint64_t)(vocabulary_starts[vocabulary + 1] - vocabulary_starts[vocabulary]);
#if HAS_HASHED_TEXT
    if (!size) return (int32_t)(uint32_t)city_hash64(text, length);
#endif
    for (uint64_t place = hash_text((const uint8_t *)text, length);; place++) {
        uint32_t next = buckets[place & (size - 1)];
        if (!next) return vocabulary_unknown[vocabulary];
        uint32_t start = vocabulary_offsets[next - 1];
        if (vocabulary_offsets[next] - start == length && !memcmp(vocabulary_text + start, text, length))
            return vocabulary_codes[next - 1];
    }
}

int32_t flatwood_encode_many(int64_t column, const char *texts, const void *offsets, int32_t offset_type,
                             int64_t count, double *codes) {
    int32_t vocabulary = find_vocabulary(column), status = FLATWOOD_OK;
    if (vocabulary < 0 || count < 0 || (count && (!offsets || !codes))) return FLATWOOD_BAD_ARGUMENT;
    if (offset_type != FLATWOOD_INT32 && offset_type != FLATWOOD_INT64) return FLATWOOD_BAD_ARGUMENT;
    const bool is_long = offset_type == FLATWOOD_INT64;
    for (int64_t i = 0; i < count; i++) {
        int64_t start = integer_at(offsets, is_long, i), stop = integer_at(offsets, is_long, i + 1);
        if (start < 0 || stop < start || (stop > start && !texts)) return FLATWOOD_BAD_ARGUMENT;
        codes[i] = find_code(vocabulary, texts ? texts + start : "", (size_t)(stop - start));
        if (codes[i] == -HUGE_VAL) status = FLATWOOD_UNKNOWN_CATEGORY;
    }
    return status;
}

int32_t flatwood_encode(int64_t column, const char *text, int64_t length, double *code) {
    const int64_t offsets[2] = {0, length};
    return flatwood_encode_many(column, text, offsets, FLATWOOD_INT64, 1, code);
}
