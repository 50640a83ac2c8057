/* Columns of numbers and texts through Arrow's C interface, which PyArrow and Polars both offer.
 *
 * The functions answer as those of columns.h do. */
#include "columns.h"

typedef struct arrow_schema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct arrow_schema **children, *dictionary;
    void (*release)(struct arrow_schema *);
    void *private_data;
} arrow_schema;

typedef struct arrow_array {
    int64_t length, null_count, offset, n_buffers, n_children;
    const char **buffers;
    struct arrow_array **children, *dictionary;
    void (*release)(struct arrow_array *);
    void *private_data;
} arrow_array;

/* How an ArrowArrayStream starts. */
typedef struct arrow_stream {
    int (*get_schema)(struct arrow_stream *, arrow_schema *);
    int (*get_next)(struct arrow_stream *, arrow_array *);
} arrow_stream;

/* A text of up to 12 bytes lies in the view itself, from `prefix` on. */
typedef struct {
    int32_t length;
    char prefix[4];
    int32_t buffer, offset;
} text_view;

/* The letter of the stream's type, 'v' for text views, or 0 for any type that is not plain. */
static char format_of(arrow_stream *stream) {
    arrow_schema schema;
    if (stream->get_schema(stream, &schema)) return 0;
    char letter = schema.format[0];
    if (schema.dictionary || schema.metadata || schema.format[1] != (letter == 'v' ? 'u' : 0)) letter = 0;
    schema.release(&schema);
    return letter;
}

static strided numbers_in(const arrow_array *chunk, char letter) {
    const Py_ssize_t size = letter == 'f' || letter == 'i' ? 4 : 8;
    const int kind = (letter == 'f' || letter == 'g' ? FLOAT32 : INT32) + (size == 8);
    return (strided){chunk->buffers[1] + chunk->offset * size, size, kind};
}

static inline bool is_null(const arrow_array *chunk, int64_t i) {
    const uint8_t *valid = (const uint8_t *)chunk->buffers[0];
    return valid && !(valid[(chunk->offset + i) >> 3] >> ((chunk->offset + i) & 7) & 1);
}

static bool holds_refused(const double *codes, int64_t count) {
    bool is_found = false;
    for (int64_t i = 0; i < count; i++) is_found |= codes[i] == REFUSED;
    return is_found;
}

/* Gives every null its code, unless that is REFUSED. */
static bool mark_nulls(const arrow_array *chunk, double null_code, double *out) {
    for (int64_t i = 0, count = chunk->null_count ? chunk->length : 0; i < count; i++)
        if (is_null(chunk, i) && (out[i] = null_code) == REFUSED) return false;
    return true;
}

static bool encode_texts(const arrow_array *chunk, char letter, int64_t column, double null_code,
                         double *out) {
    if (letter != 'v') {
        const char *offsets = chunk->buffers[1] + chunk->offset * (letter == 'u' ? 4 : 8);
        const int32_t status = flatwood_encode_many(column, chunk->buffers[2], offsets,
                                                    letter == 'u' ? INT32 : INT64, chunk->length, out);
        if (status && status != FLATWOOD_UNKNOWN_CATEGORY) return false;
        /* What was refused may only be the empty text that stands in for a null. */
        return mark_nulls(chunk, null_code, out) && !(status && holds_refused(out, chunk->length));
    }
    for (int64_t i = 0; i < chunk->length; i++) {
        if (is_null(chunk, i)) continue;
        const text_view *view = (const text_view *)chunk->buffers[1] + chunk->offset + i;
        const char *text = view->length <= 12 ? (const char *)view + offsetof(text_view, prefix)
                                              : chunk->buffers[2 + view->buffer] + view->offset;
        if (flatwood_encode_many(column, text, (int32_t[]){0, view->length}, INT32, 1, out + i)) return false;
    }
    return mark_nulls(chunk, null_code, out);
}

/* `encoder` is null for a column of numbers. `null` is the Python value that a null counts as among texts. */
static bool read_arrow(PyObject *source, int64_t column, PyObject *encoder, PyObject *null,
                       bool rounds_integers, Py_ssize_t count, double *out) {
    if (encoder && !has_flag(encoder, names.native)) return false;
    PyObject *capsule = PyObject_CallMethodObjArgs(source, names.arrow_stream, NULL);
    if (!capsule && PyErr_ExceptionMatches(PyExc_AttributeError)) PyErr_Clear();
    arrow_stream *stream = capsule ? PyCapsule_GetPointer(capsule, "arrow_array_stream") : NULL;
    const char letter = stream ? format_of(stream) : 0;
    bool done = letter && strchr(encoder ? "uUv" : "fgil", letter);
    for (arrow_array chunk; done && count; chunk.release(&chunk)) {
        if (!(done = !stream->get_next(stream, &chunk) && chunk.release)) break;
        const double null_code = encoder && chunk.null_count ? code_of(encoder, null) : NAN;
        done = !PyErr_Occurred() && chunk.length <= count && (uintptr_t)chunk.buffers[1] % 8 == 0 &&
               (encoder ? encode_texts(&chunk, letter, column, null_code, out)
                        : copy_numbers(numbers_in(&chunk, letter), rounds_integers, chunk.length, out) &&
                              mark_nulls(&chunk, NAN, out));
        if (done) out += chunk.length, count -= chunk.length;
    }
    Py_XDECREF(capsule);
    return done;
}
