# The C API, as the `Library` of flatwood_runtime.native.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer


cdef extern from "api/flatwood.h" nogil:
    """
    /* The shim defines these, so that this file is the same for every model and prefix. */
    extern __typeof__(flatwood_description) *const binding_description;
    extern __typeof__(flatwood_isa_in_use) *const binding_isa_in_use;
    extern __typeof__(flatwood_status_text) *const binding_status_text;
    extern __typeof__(flatwood_score) *const binding_score;
    extern __typeof__(flatwood_top_k) *const binding_top_k;
    extern __typeof__(flatwood_encode_many) *const binding_encode_many;
    extern const char *const binding_sources[]; /* name, text, name, text, ..., null */
    """
    enum:
        FLATWOOD_FLOAT32, FLATWOOD_FLOAT64, FLATWOOD_INT32, FLATWOOD_INT64, FLATWOOD_TEXT, FLATWOOD_BROADCAST
        FLATWOOD_ISA_BEST, FLATWOOD_UNKNOWN_CATEGORY

    ctypedef struct flatwood_rows:
        const void *values
        int32_t value_type, index_type
        int64_t n_rows, n_columns, row_stride, column_stride
        const void *row_starts
        const void *column_indices
        int64_t n_stored
        uint64_t float32_groups

    ctypedef struct flatwood_options:
        int32_t n_threads, isa

    ctypedef struct flatwood_top:
        int64_t k
        const uint8_t *allowed
        int64_t *positions
        double *scores

    ctypedef struct flatwood_fault:
        int64_t row, column

    const char *binding_description()
    int32_t binding_isa_in_use(int32_t cap)
    const char *binding_status_text(int32_t status)
    int32_t binding_score(int32_t output, const flatwood_rows *rows, void *result, int32_t result_type,
                          const flatwood_options *options, flatwood_fault *fault)
    int32_t binding_top_k(int32_t output, const flatwood_rows *rows, const flatwood_top *top,
                          const flatwood_options *options, flatwood_fault *fault)
    int32_t binding_encode_many(int64_t column, const char *texts, const void *offsets, int32_t offset_type,
                                int64_t count, double *codes)
    const char **binding_sources


cdef extern from "platform/float_mode.h":
    ctypedef struct float_mode:
        pass

    float_mode enter_standard_mode()
    void leave_standard_mode(float_mode host)


cdef extern from "detach.h":
    int detach_from(int file)


# All zero, as every use of these structures must start.
cdef flatwood_rows no_rows
cdef flatwood_options default_options


cdef class Borrowed:
    """An object's memory, for as long as this lives."""

    cdef Py_buffer view

    def __dealloc__(self):
        PyBuffer_Release(&self.view)


cdef Borrowed borrow(source):
    cdef Borrowed borrowed = Borrowed.__new__(Borrowed)
    PyObject_GetBuffer(source, &borrowed.view, PyBUF_STRIDES)
    return borrowed


cdef int32_t index_type_of(Borrowed indices) noexcept:
    return FLATWOOD_INT32 if indices.view.itemsize == 4 else FLATWOOD_INT64


cdef object point_at(rows, flatwood_rows *fields):
    """Fills `fields` from a native.Rows, and returns what must live while they are in use."""
    cdef Borrowed values = borrow(rows.values), starts, indices = None
    cdef Py_ssize_t size = values.view.itemsize
    fields.values = values.view.buf
    fields.value_type = FLATWOOD_FLOAT32 if size == 4 else FLATWOOD_FLOAT64 if size == 8 else FLATWOOD_TEXT
    fields.n_rows, fields.n_columns = rows.shape
    fields.float32_groups = rows.float32_groups
    if rows.row_starts is None:
        fields.index_type = FLATWOOD_BROADCAST
        fields.row_stride = values.view.strides[0] // size
        fields.column_stride = values.view.strides[1] // size
        return values
    starts = borrow(rows.row_starts)
    fields.row_starts = starts.view.buf
    fields.index_type, fields.n_stored = index_type_of(starts), values.view.shape[0]
    if rows.column_indices is not None:
        indices = borrow(rows.column_indices)
        fields.column_indices = indices.view.buf
    return values, starts, indices


cdef class Library:
    """descriptor: of a file with the bytes that were loaded, or None. The path may come to hold others."""

    cdef object name, descriptor

    def __init__(self, module):
        self.name = module.__name__
        # It stays open for good. The loader knows libraries by inode too, so no other file may get this one.
        try:
            descriptor = detach_from(os.open(module.__file__, os.O_RDONLY))
        except (AttributeError, OSError):
            descriptor = -1
        self.descriptor = None if descriptor < 0 else descriptor

    def description(self):
        return <bytes>binding_description()

    def isa_in_use(self):
        return binding_isa_in_use(FLATWOOD_ISA_BEST)

    def status_text(self, int32_t status):
        return (<bytes>binding_status_text(status)).decode()

    def score(self, int32_t output, rows, result, int32_t result_type, int32_t n_jobs):
        cdef Borrowed out = borrow(result)
        cdef flatwood_rows fields = no_rows
        cdef flatwood_options options = default_options
        cdef flatwood_fault fault = flatwood_fault(0, 0)
        cdef int32_t status
        held, options.n_threads = point_at(rows, &fields), n_jobs
        with nogil:
            status = binding_score(output, &fields, out.view.buf, result_type, &options, &fault)
        return (status, fault.row, fault.column) if status else None

    def score_array(self, plan, X, n_jobs):
        return score_array(plan, X, n_jobs)

    def top_k(self, int32_t output, rows, allowed, positions, scores, int32_t n_jobs):
        cdef Borrowed places = borrow(positions), values = borrow(scores), mask
        cdef flatwood_top top = flatwood_top(
            places.view.shape[1], NULL, <int64_t *>places.view.buf, <double *>values.view.buf
        )
        cdef flatwood_rows fields = no_rows
        cdef flatwood_options options = default_options
        cdef flatwood_fault fault = flatwood_fault(0, 0)
        cdef int32_t status
        if allowed is not None:
            mask = borrow(allowed)
            top.allowed = <const uint8_t *>mask.view.buf
        held, options.n_threads = point_at(rows, &fields), n_jobs
        with nogil:
            status = binding_top_k(output, &fields, &top, &options, &fault)
        return (status, fault.row, fault.column) if status else None

    def encode_many(self, int64_t column, texts, offsets, codes):
        cdef Borrowed text = borrow(texts), bounds = borrow(offsets), out = borrow(codes)
        return binding_encode_many(column, <const char *>text.view.buf, bounds.view.buf, index_type_of(bounds),
                                   out.view.shape[0], <double *>out.view.buf)

    def fill_plain(self, sources, encoders, null, rounds_integers, values):
        return fill_plain_columns(sources, encoders, null, rounds_integers, values)

    def pickled(self):
        return _import("flatwood_runtime.pickling").imported(self.descriptor, self.name, self.description())
