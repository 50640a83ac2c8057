/* The look-up steps, for `lanes` rows at once. See steps.h for the layout of `v`. Plain C99. */
#ifndef FLATWOOD_LOOKUPS_H
#define FLATWOOD_LOOKUPS_H

#include "common.h"

enum { MAX_LANES = 32 };

/* A cuckoo hash table of 2^bits entries. Its default value comes after the last. */
typedef struct {
    uint64_t multiplier, bits, first_key, first_value;
} table_header;

INLINE table_header header_at(const uint64_t *headers, int i) {
    return (table_header){headers[4 * i], headers[4 * i + 1], headers[4 * i + 2], headers[4 * i + 3]};
}

/* The key's entry. Masks in place of branches, since real keys come in no order that could be predicted. */
INLINE size_t probe(table_header table, const uint64_t *keys, uint64_t key) {
    const uint64_t mixed = (key ^ key >> 32) * table.multiplier, absent = UINT64_C(1) << table.bits;
    const uint64_t one = mixed >> (64 - table.bits), other = mixed << table.bits >> (64 - table.bits);
    const uint64_t at = keys[one] == key ? one : other;
    return (size_t)(at ^ ((at ^ absent) & -(uint64_t)(keys[at] != key)));
}

INLINE void run_lookups(double *v, int lanes, int first_result, int count, const uint64_t *headers,
                        const uint64_t *keys, const double *values, const int32_t *sources,
                        const double *missing) {
    for (int i = 0; i < count; i++) {
        const table_header table = header_at(headers, i);
        const double *from = v + (size_t)sources[i] * lanes;
        double *to = v + (size_t)(first_result + i) * lanes;
        for (int r = 0; r < lanes; r++) {
            const double x = from[r] + 0.0; /* -0 equals 0, so it needs the same bits */
            uint64_t key;
            memcpy(&key, &x, sizeof key);
            const double found = values[table.first_value + probe(table, keys + table.first_key, key)];
            to[r] = isnan(x) ? missing[i] : found;
        }
    }
}

/* A term is a source, as a 32-bit integer, times a constant: `terms` lists both. */
INLINE void compute_terms(const double *v, int lanes, int n_terms, const uint64_t *terms, double *room) {
    for (int t = 0; t < n_terms; t++) {
        const double *from = v + terms[2 * t] * lanes;
        int32_t whole[MAX_LANES];
        for (int r = 0; r < lanes; r++)
            whole[r] = (int32_t)(((from[r] >= -0x1p31) & (from[r] < 0x1p31)) ? from[r] : 0);
        for (int r = 0; r < lanes; r++) {
            const uint64_t term = (uint64_t)(int64_t)whole[r] * terms[2 * t + 1];
            memcpy(room + (size_t)t * lanes + r, &term, sizeof term);
        }
    }
}

/* Several hashed look-ups. For each, `shapes` has its number of terms and of results, and `used` lists the
 * terms whose sum is its key. The terms go in `v` from `first_term`. */
INLINE void run_hash_lookups(double *v, int lanes, int first_result, int count, int first_term, int n_terms,
                             bool wide, const uint64_t *headers, const uint64_t *keys, const void *values,
                             const uint64_t *terms, const int32_t *shapes, const int32_t *used) {
    double *room = v + (size_t)first_term * lanes, *to = v + (size_t)first_result * lanes;
    compute_terms(v, lanes, n_terms, terms, room);
    for (int i = 0; i < count; i++) {
        const table_header table = header_at(headers, i);
        const size_t width = (size_t)shapes[2 * i + 1];
        uint64_t key[MAX_LANES], term;
        memcpy(key, room + (size_t)*used++ * lanes, lanes * sizeof term);
        for (int t = 1; t < shapes[2 * i]; t++, used++)
            for (int r = 0; r < lanes; r++) {
                memcpy(&term, room + (size_t)*used * lanes + r, sizeof term);
                key[r] += term;
            }
        for (int r = 0; r < lanes; r++) key[r] = probe(table, keys + table.first_key, key[r]) * width;
        for (size_t k = 0; k < width; k++, to += lanes) {
            const void *column = address_of(values, wide, (int64_t)(table.first_value + k));
            for (int r = 0; r < lanes; r++) to[r] = value_at(column, wide, (int64_t)key[r]);
        }
    }
}

#endif
