/* The look-up steps, for `lanes` rows at once. See steps.h for the layout of `v`. Plain C99. */
#ifndef FLATWOOD_LOOKUPS_H
#define FLATWOOD_LOOKUPS_H

#include "../api/common.h"

enum { MAX_LANES = 32 };

/* A cuckoo hash table of 2^bits entries. Its default value comes after the last. */
typedef struct {
    uint64_t multiplier, bits, first_key, first_value;
} table_header;

INLINE table_header header_at(const uint64_t *headers, int i) {
    const uint64_t *h = headers + 4 * i;
    return (table_header){h[0], h[1], h[2], h[3]};
}

/* The key's entry. It has no branch, since real keys come in no order that could be predicted. */
INLINE size_t probe(table_header table, const uint64_t *keys, uint64_t key) {
    const uint64_t mixed = key * table.multiplier, absent = UINT64_C(1) << table.bits;
    const uint64_t one = mixed >> (64 - table.bits), other = mixed << table.bits >> (64 - table.bits);
    uint64_t at = keys[other] == key ? other : absent;
    KEEP_SCALAR(at);
    return (size_t)(keys[one] == key ? one : at);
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
            /* Small whole numbers differ only in their upper bits, which a product would not mix. */
            const double found =
                values[table.first_value + probe(table, keys + table.first_key, key ^ key >> 32)];
            to[r] = isnan(x) ? missing[i] : found;
        }
    }
}

/* A term is a source, as a 32-bit integer, times a constant: `terms` lists both. */
INLINE void compute_terms(const double *v, int lanes, int n_terms, const uint64_t *terms,
                          double *restrict to) {
    for (int t = 0; t < n_terms; t++, terms += 2, to += lanes) {
        const double *from = v + terms[0] * lanes;
        for (int r = 0; r < lanes; r++) {
            const int32_t whole = (int32_t)(((from[r] >= -0x1p31) & (from[r] < 0x1p31)) ? from[r] : 0);
            const uint64_t term = (uint64_t)(int64_t)whole * terms[1];
            memcpy(to + r, &term, sizeof term);
        }
    }
}

/* Writes each row's entry of `width` columns of `size` values, and returns where the next results go. */
INLINE double *fetch_entries(const void *column, bool wide, int64_t size, int width, const int32_t *entry,
                             int lanes, double *restrict to) {
    for (int k = 0; k < width; k++, to += lanes, column = address_of(column, wide, size))
        for (int r = 0; r < lanes; r++) to[r] = value_at(column, wide, entry[r]);
    return to;
}

/* Several hashed look-ups. For each, `shapes` has its number of sources and of results, and `used` lists
 * the terms whose sum is its key. The terms go in `v` from `first_term`. */
INLINE void run_hash_lookups(double *v, int lanes, int first_result, int count, int first_term, int n_terms,
                             bool wide, const uint64_t *headers, const uint64_t *keys, const void *values,
                             const uint64_t *terms, const int32_t *shapes, const int32_t *used) {
    double *room = v + (size_t)first_term * lanes, *to = v + (size_t)first_result * lanes;
    compute_terms(v, lanes, n_terms, terms, room);
    for (int i = 0; i < count; i++, shapes += 2) {
        uint64_t key[MAX_LANES], term;
        for (int r = 0; r < lanes; r++) key[r] = 0;
        for (int t = 0; t < shapes[0]; t++, used++)
            for (int r = 0; r < lanes; r++) {
                memcpy(&term, room + (size_t)*used * lanes + r, sizeof term);
                key[r] += term;
            }
        const table_header table = header_at(headers, i);
        int32_t entry[MAX_LANES];
        for (int r = 0; r < lanes; r++) entry[r] = (int32_t)probe(table, keys + table.first_key, key[r]);
        to = fetch_entries(address_of(values, wide, (int64_t)table.first_value), wide,
                           (INT64_C(1) << table.bits) + 1, shapes[1], entry, lanes, to);
    }
}

/* The same results without hashing, from grids that hold every combination of the sources' known values.
 * `shapes` also has each grid's size, and `axes` has, for each source, where its class lies in `v` and its
 * stride. Returns false, with nothing done, if one of the classes from `first_class` is unknown (NaN). */
INLINE bool run_grid_lookups(double *v, int lanes, int first_result, int count, int first_class,
                             int n_classes, bool wide, const void *values, const int32_t *shapes,
                             const int32_t *axes) {
    int64_t unknown = 0;
    for (int i = 0; i < n_classes * lanes; i++) unknown |= isnan(v[(size_t)first_class * lanes + i]) != 0;
    if (unknown) return false;
    double *to = v + (size_t)first_result * lanes;
    for (int i = 0; i < count; i++, shapes += 3) {
        int32_t entry[MAX_LANES];
        for (int r = 0; r < lanes; r++) entry[r] = (int32_t)v[(size_t)axes[0] * lanes + r] * axes[1];
        axes += 2;
        for (int t = 1; t < shapes[0]; t++, axes += 2)
            for (int r = 0; r < lanes; r++) entry[r] += (int32_t)v[(size_t)axes[0] * lanes + r] * axes[1];
        to = fetch_entries(values, wide, shapes[2], shapes[1], entry, lanes, to);
        values = address_of(values, wide, (int64_t)shapes[2] * shapes[1]);
    }
    return true;
}

#endif
