/* The stored entries of a chunk's rows, which grow as its texts are read. Plain C99. */
#ifndef FLATWOOD_ENTRIES_H
#define FLATWOOD_ENTRIES_H

#include <stdlib.h>

#include "../api/common.h"

enum { LEAST_BUFFER_BYTES = 512 };

/* Bytes that need not end in a NUL. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
} span;

typedef struct {
    void *data;
    size_t size;
} buffer;

/* All zero to start with. */
typedef struct {
    size_t count;
    buffer columns, values; /* [count] int64_t and double */
    buffer rows;            /* where each row's entries start, or the rows themselves if they are dense */
    buffer joined;          /* the text that is made of several */
    buffer letters, unit_starts; /* for a vectorizer's own use */
} entries;

/* Appends the counts of a text's terms, in the order of their columns. */
typedef flatwood_status vectorizer(span text, entries *e);

/* Makes room for `count` items, and keeps the contents. Returns null if memory runs out. */
INLINE void *reserve(buffer *b, uint64_t count, size_t item_size) {
    if (count > SIZE_MAX / 2 / item_size) return NULL;
    if (b->data && count * item_size <= b->size) return b->data;
    const size_t size = MAX(MAX(count * item_size, 2 * b->size), LEAST_BUFFER_BYTES);
    void *data = realloc(b->data, size);
    if (data) *b = (buffer){data, size};
    return data;
}

INLINE bool reserve_more(entries *e, uint64_t n_more) {
    return reserve(&e->columns, e->count + n_more, sizeof(int64_t)) &&
           reserve(&e->values, e->count + n_more, sizeof(double));
}

INLINE int64_t *columns_of(const entries *e) { return e->columns.data; }
INLINE double *values_of(const entries *e) { return e->values.data; }

INLINE void release(entries *e) {
    free(e->columns.data), free(e->values.data), free(e->rows.data);
    free(e->joined.data), free(e->letters.data), free(e->unit_starts.data);
}

#endif
