# Columns of numbers and texts through Arrow's C interface, which PyArrow and Polars both offer.

from cpython.pycapsule cimport PyCapsule_GetPointer


cdef struct ArrowSchema:
    const char *format
    const char *name
    const char *metadata
    int64_t flags, n_children
    ArrowSchema **children
    ArrowSchema *dictionary
    void (*release)(ArrowSchema *) noexcept
    void *private_data


cdef struct ArrowArray:
    int64_t length, null_count, offset, n_buffers, n_children
    const char **buffers
    ArrowArray **children
    ArrowArray *dictionary
    void (*release)(ArrowArray *) noexcept
    void *private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream *, ArrowSchema *) noexcept
    int (*get_next)(ArrowArrayStream *, ArrowArray *) noexcept


# A text of up to 12 bytes lies in the view itself, from `prefix` on.
cdef struct TextView:
    int32_t length
    char prefix[4]
    int32_t buffer, offset


cdef bint read_arrow(source, int64_t column, encoder, null, bint rounds_integers, Py_ssize_t count,
                     double *out) except -1:
    export = getattr(source, "__arrow_c_stream__", None)
    if export is None or (encoder is not None and not encoder.native):
        return False
    capsule = export()
    cdef ArrowArrayStream *stream = <ArrowArrayStream *>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef char letter = format_of(stream)
    if not (letter in b"fgil" if encoder is None else letter in b"uUv"):
        return False
    cdef double null_code = NAN if encoder is None else encoder[null]
    cdef ArrowArray chunk
    cdef bint done = True
    while done and count:
        if stream.get_next(stream, &chunk) or not chunk.release:
            return False
        done = chunk.length <= count and (<size_t>chunk.buffers[1] % 8 == 0)
        if done and encoder is None:
            copy_numbers(numbers_in(&chunk, letter), rounds_integers, chunk.length, out)
        elif done:
            done = encode_texts(&chunk, letter, column, out)
        done = done and mark_nulls(&chunk, null_code, out)
        out, count = out + chunk.length, count - chunk.length
        chunk.release(&chunk)
    return done


cdef char format_of(ArrowArrayStream *stream) noexcept:
    """The letter of the stream's type, "v" for text views, or 0 for any type that is not plain."""
    cdef ArrowSchema schema
    if stream.get_schema(stream, &schema):
        return 0
    cdef char letter = schema.format[0]
    if schema.dictionary or schema.metadata or schema.format[1] != (<char>b"u" if letter == b"v" else 0):
        letter = 0
    schema.release(&schema)
    return letter


cdef Strided numbers_in(const ArrowArray *chunk, char letter) noexcept:
    cdef Py_ssize_t size = 4 if letter in b"fi" else 8
    cdef int kind = (FLOAT32 if letter in b"fg" else INT32) + (size == 8)
    return Strided(chunk.buffers[1] + chunk.offset * size, size, kind)


cdef inline bint is_null(const ArrowArray *chunk, int64_t i) noexcept:
    cdef const uint8_t *valid = <const uint8_t *>chunk.buffers[0]
    return valid and not valid[(chunk.offset + i) >> 3] >> ((chunk.offset + i) & 7) & 1


cdef bint encode_texts(const ArrowArray *chunk, char letter, int64_t column, double *out) noexcept:
    cdef const TextView *view
    cdef const char *text
    cdef const char *offsets
    cdef int32_t bounds[2]
    cdef int32_t status = 0, offset_type = INT32 if letter == b"u" else INT64
    cdef int64_t i
    if letter != b"v":
        offsets = chunk.buffers[1] + chunk.offset * (4 if offset_type == INT32 else 8)
        status = flatwood_encode_many(column, chunk.buffers[2], offsets, offset_type, chunk.length, out)
        # The empty text that stands in for a null may be refused, so `mark_nulls` judges the codes.
        return not status or status == FLATWOOD_UNKNOWN_CATEGORY
    for i in range(chunk.length):
        if not is_null(chunk, i):
            view = <const TextView *>chunk.buffers[1] + chunk.offset + i
            text = <const char *>view + 4 if view.length <= 12 else chunk.buffers[2 + view.buffer] + view.offset
            bounds[0], bounds[1] = 0, view.length
            if flatwood_encode_many(column, text, bounds, INT32, 1, out + i):
                return False
    return True


cdef bint mark_nulls(const ArrowArray *chunk, double null_code, double *out) noexcept:
    """Give every null its code, and say whether no value is refused."""
    cdef int64_t i
    cdef bint refused = False
    if chunk.null_count:
        for i in range(chunk.length):
            if is_null(chunk, i):
                out[i] = null_code
    for i in range(chunk.length):
        refused |= out[i] == REFUSED
    return not refused
