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
extern const uint8_t vocabulary_text[];     /* and over HEAD_BYTES of zeros, for `masked_head` */
#endif

#if HAS_HASHED_TEXT
#include "cityhash.h"
#endif

/* Up to eight bytes as a little-endian number. Compilers turn each group of four into one load. */
static inline uint64_t four_bytes(const uint8_t *b) {
    return (uint32_t)b[0] | (uint32_t)b[1] << 8 | (uint32_t)b[2] << 16 | (uint32_t)b[3] << 24;
}

static inline uint64_t eight_bytes(const uint8_t *b) { return four_bytes(b) | four_bytes(b + 4) << 32; }

static inline uint64_t few_bytes(const uint8_t *b, size_t count) {
    if (count >= 4) return four_bytes(b) | four_bytes(b + count - 4) << 8 * (count - 4);
    return b[0] | (uint64_t)b[count / 2] << 8 * (count / 2) | (uint64_t)b[count - 1] << 8 * (count - 1);
}

/* A text's head is its first bytes, padded with zeros. Most categories are no longer, so they are hashed and
 * compared with no branch on their length, which the processor could not predict. */
enum { HEAD_WORDS = 3, HEAD_BYTES = 8 * HEAD_WORDS };
typedef struct {
    uint64_t words[HEAD_WORDS];
} text_head;

/* HEAD_BYTES must be readable, however short the text. */
static inline text_head masked_head(const uint8_t *text, size_t length) {
    static const uint64_t ones_then_zeros[2 * HEAD_WORDS] = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    const uint8_t *mask = (const uint8_t *)ones_then_zeros + (length < HEAD_BYTES ? HEAD_BYTES - length : 0);
    return (text_head){{eight_bytes(text) & eight_bytes(mask), eight_bytes(text + 8) & eight_bytes(mask + 8),
                        eight_bytes(text + 16) & eight_bytes(mask + 16)}};
}

/* This reads nothing past the text. */
static inline text_head exact_head(const uint8_t *text, size_t length) {
    text_head head = {{0}};
    if (length) head.words[0] = few_bytes(text, length < 8 ? length : 8);
    if (length > 8) head.words[1] = few_bytes(text + 8, length < 16 ? length - 8 : 8);
    if (length > 16) head.words[2] = few_bytes(text + 16, length < 24 ? length - 16 : 8);
    return head;
}

/* A product keeps few bits of its factor's last bytes, so those are also put where it keeps more. */
static inline uint64_t folded(uint64_t word) { return word ^ word >> 32; }

/* A sum of products, which do not wait for each other. Only its top bits depend on every byte.
 *
 * The last word of a longer text overlaps the one before it, so that nothing past the text is read. */
INLINE uint64_t hash_text(text_head head, const uint8_t *text, size_t length) {
    const uint64_t factors[] = {0x9E3779B97F4A7C15u, 0xC2B2AE3D27D4EB4Fu, 0xD6E8FEB86659FD93u};
    uint64_t state = (folded(head.words[0]) + length) * factors[0] + folded(head.words[1]) * factors[1] +
                     head.words[2] * factors[2];
    for (size_t start = HEAD_BYTES; start < length; start += 8)
        state = (folded(state) ^ eight_bytes(text + MIN(start, length - 8))) * factors[0];
    return state;
}

INLINE bool is_entry(uint32_t entry, text_head head, const uint8_t *text, size_t length) {
    const uint8_t *known = vocabulary_text + vocabulary_offsets[entry];
    const text_head other = masked_head(known, length);
    uint64_t difference = (vocabulary_offsets[entry + 1] - vocabulary_offsets[entry]) ^ length;
    for (int word = 0; word < HEAD_WORDS; word++) difference |= head.words[word] ^ other.words[word];
    return !difference && (length <= HEAD_BYTES || !memcmp(known, text, length));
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

typedef struct {
    const uint32_t *buckets;
    uint64_t size;
    double unknown;
} vocabulary;

INLINE double search_buckets(const vocabulary *known, text_head head, const uint8_t *text, size_t length) {
    for (uint64_t place = (hash_text(head, text, length) >> 32) * known->size >> 32;;
         place = (place + 1) & (known->size - 1)) {
        const uint32_t next = known->buckets[place];
        if (!next) return known->unknown;
        if (is_entry(next - 1, head, text, length)) return vocabulary_codes[next - 1];
    }
}

/* Kept apart, since its loops and its call would cost the short texts their registers. */
OUTLINE double search_exactly(vocabulary known, const uint8_t *text, size_t length) {
    return search_buckets(&known, exact_head(text, length), text, length);
}

/* `room` bytes can be read from where the text starts. */
INLINE double find_code(const vocabulary *known, const char *text, size_t length, int64_t room) {
#if HAS_HASHED_TEXT
    if (!known->size) return (int32_t)(uint32_t)city_hash64(text, length);
#endif
    const uint8_t *bytes = (const uint8_t *)text;
    if (length > HEAD_BYTES || room < HEAD_BYTES) return search_exactly(*known, bytes, length);
    return search_buckets(known, masked_head(bytes, length), bytes, length);
}

int32_t flatwood_encode_many(int64_t column, const char *texts, const void *offsets, int32_t offset_type,
                             int64_t count, double *codes) {
    int32_t number = find_vocabulary(column), status = FLATWOOD_OK;
    if (number < 0 || count < 0 || (count && (!offsets || !codes))) return FLATWOOD_BAD_ARGUMENT;
    if (offset_type != FLATWOOD_INT32 && offset_type != FLATWOOD_INT64) return FLATWOOD_BAD_ARGUMENT;
    const vocabulary known = {vocabulary_buckets + vocabulary_starts[number],
                              (uint64_t)(vocabulary_starts[number + 1] - vocabulary_starts[number]),
                              vocabulary_unknown[number]};
    const bool is_long = offset_type == FLATWOOD_INT64;
    const int64_t end = count && texts ? MAX(integer_at(offsets, is_long, count), 0) : 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t start = integer_at(offsets, is_long, i), stop = integer_at(offsets, is_long, i + 1);
        if (start < 0 || stop < start || (!texts && stop > start)) return FLATWOOD_BAD_ARGUMENT;
        codes[i] = find_code(&known, texts ? texts + start : "", (size_t)(stop - start), end - start);
        if (codes[i] == -HUGE_VAL) status = FLATWOOD_UNKNOWN_CATEGORY;
    }
    return status;
}

int32_t flatwood_encode(int64_t column, const char *text, int64_t length, double *code) {
    const int64_t offsets[2] = {0, length};
    return flatwood_encode_many(column, text, offsets, FLATWOOD_INT64, 1, code);
}
