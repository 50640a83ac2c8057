# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""The inner loop of the svmlight reader. It needs no bounds checks because a block ends in a line end."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp

import numpy as np


cdef extern from "Python.h":
    double PyOS_string_to_double(const char *text, char **end, void *overflow_error) except? -1


ctypedef const unsigned char *Text

cdef enum:
    MAX_QUERY_BYTES = 256
    MAX_QUOTED_BYTES = 40

cdef double[23] POWERS_OF_TEN = [float(10**int(exponent)) for exponent in range(23)]


class LineError(Exception):
    """The arguments are a line's position in its block, and what is wrong with it."""


cdef inline bint is_digit(unsigned char c) noexcept:
    return c'0' <= c <= c'9'


cdef inline bint ends_line(unsigned char c) noexcept:
    return c == c'\n' or c == c'\r'


cdef inline bint ends_fields(unsigned char c) noexcept:
    return ends_line(c) or c == c'#'


cdef inline bint ends_field(unsigned char c) noexcept:
    return c == c' ' or c == c'\t' or ends_fields(c)


cdef inline Text skip_blanks(Text p) noexcept:
    while p[0] == c' ' or p[0] == c'\t':
        p += 1
    return p


cdef inline Text skip_field(Text p) noexcept:
    while not ends_field(p[0]):
        p += 1
    return p


cdef str quoted(Text field):
    cdef Py_ssize_t length = skip_field(field) - field
    text = field[:min(length, <Py_ssize_t>MAX_QUOTED_BYTES)].decode("utf-8", "replace")
    return repr(text + "..." if length > MAX_QUOTED_BYTES else text)


cdef inline Text read_number(Text start, double *value) noexcept:
    """Read a field as the nearest double and return its end, or NULL if it is not a number."""
    cdef Text first = start + (start[0] == c'-')
    cdef Text p = first
    cdef Text point
    cdef uint64_t digits = 0
    cdef Py_ssize_t n_digits, n_decimals = 0
    while is_digit(p[0]):
        digits = 10 * digits + (p[0] - c'0')
        p += 1
    n_digits = p - first
    if p[0] == c'.':
        p += 1
        point = p
        while is_digit(p[0]):
            digits = 10 * digits + (p[0] - c'0')
            p += 1
        n_decimals = p - point
        n_digits += n_decimals
    if not (0 < n_digits < 20 and digits <= <uint64_t>1 << 53 and ends_field(p[0])):
        return read_any_number(start, value)
    # Both operands are exact, so the one rounding in the division is the right one (Clinger, 1990).
    value[0] = <int64_t>digits / POWERS_OF_TEN[n_decimals]
    if first != start:
        value[0] = -value[0]
    return p


cdef Text read_any_number(Text start, double *value) noexcept:
    """Python's own conversion, which unlike strtod ignores the locale."""
    cdef char *end
    try:
        value[0] = PyOS_string_to_double(<const char *>start, &end, NULL)
    except ValueError:
        return NULL
    return <Text>end if ends_field(end[0]) else NULL


def parse(const unsigned char[::1] block, int64_t max_feature):
    """See the stub for the results."""
    cdef Py_ssize_t size = len(block)
    if size == 0 or not ends_line(block[size - 1]):
        raise ValueError("a block must end in a line end")
    # The shortest row is "1\n", and the shortest entry "1:1 ". Pages that stay untouched cost nothing.
    per_row = np.empty(size // 2 + 1), np.empty(size // 2 + 1, np.int64), np.zeros(size // 2 + 2, np.int32)
    per_entry = np.empty(size // 4 + 1, np.int32), np.empty(size // 4 + 1)
    cdef double[::1] labels = per_row[0], values = per_entry[1]
    cdef int64_t[::1] lines = per_row[1]
    cdef int32_t[::1] offsets = per_row[2], features = per_entry[0]
    cdef list queries = []
    cdef bytes query = b""
    cdef Text p = &block[0]
    cdef Text end = p + size
    cdef Text field
    cdef Py_ssize_t line = 0, n_rows = 0, n_entries = 0
    cdef int64_t feature

    while p < end:
        field = p = skip_blanks(p)
        if not ends_fields(p[0]):
            p = read_number(field, &labels[n_rows])
            if p == NULL:
                if b":" not in field[:skip_field(field) - field]:
                    raise LineError(line, f"expected a label such as 2, got {quoted(field)}")
                p, labels[n_rows] = field, NAN

            p = skip_blanks(p)
            if end - p > 4 and memcmp(p, b"qid:", 4) == 0:
                field, p = p, skip_field(p)
                if not 0 < p - field - 4 <= MAX_QUERY_BYTES:
                    raise LineError(line, f"expected a query id such as qid:7, got {quoted(field)}")
                if len(query) != p - field - 4 or memcmp(<char *>query, field + 4, len(query)):
                    query = field[4:p - field]
                p = skip_blanks(p)
            else:
                query = b""

            while not ends_fields(p[0]):
                field, feature = p, 0
                while is_digit(p[0]) and feature <= max_feature:
                    feature = 10 * feature + (p[0] - c'0')
                    p += 1
                if feature > max_feature:
                    raise LineError(line, f"the feature number in {quoted(field)} is over {max_feature:,}")
                p = read_number(p + 1, &values[n_entries]) if p > field and p[0] == c':' else NULL
                if p == NULL:
                    raise LineError(line, f"expected FEATURE:VALUE such as 3:0.5, got {quoted(field)}")
                features[n_entries] = feature
                n_entries += 1
                p = skip_blanks(p)

            queries.append(query)
            lines[n_rows] = line
            n_rows += 1
            offsets[n_rows] = n_entries

        while not ends_line(p[0]):
            p += 1
        p += 2 if p[0] == c'\r' and p + 1 < end and p[1] == c'\n' else 1
        line += 1

    entries = per_entry[1][:n_entries].copy(), per_entry[0][:n_entries].copy(), per_row[2][:n_rows + 1].copy()
    return entries, per_row[0][:n_rows].copy(), queries, per_row[1][:n_rows].copy(), line
