/* NumPy arrays, read and made directly. The buffer protocol and np.empty would double a one-row call.
 *
 * This is C, and needs no module, so that `load` can call it too and still unload the file. */
#include <Python.h>
#include <stdbool.h>
#include <string.h>

#include "api/flatwood.h"

/* How an ndarray starts in NumPy's ABI versions 1 and 2. Its headers would tie us to one of them. */
typedef struct {
    PyObject header;
    char *data;
    int ndim;
    Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
} numpy_array;

/* A flag of arrays, and positions in NumPy's table of functions. */
enum { NUMPY_ALIGNED = 0x100 };
enum { NUMPY_ABI_VERSION = 0, NUMPY_ARRAY_TYPE = 2, NUMPY_NEW_FROM_DESCR = 94 };

/* The element types that are read directly. The first four have the numbers of their flatwood_type. */
enum { FLOAT32 = FLATWOOD_FLOAT32, FLOAT64, INT32, INT64 = FLATWOOD_INT64, INT8, INT16, OBJECT, OTHER_TYPE };

static void **numpy_api;
static PyObject *dtypes[OTHER_TYPE];

/* Swaps a reference to an object for one to its attribute. Null stays null. */
static PyObject *take_attribute(PyObject *owner, const char *name) {
    PyObject *attribute = owner ? PyObject_GetAttrString(owner, name) : NULL;
    Py_XDECREF(owner);
    return attribute;
}

/* Whether this NumPy has an ABI that we know. Nothing below may be used unless it does. */
static bool find_numpy(void) {
    static const char *const names[OTHER_TYPE] = {"f4", "f8", "i4", "i8", "i1", "i2", "O"};
    if (numpy_api) return true;
    PyObject *numpy = PyImport_ImportModule("numpy");
    int found = 0;
    while (numpy && found < OTHER_TYPE &&
           (dtypes[found] = PyObject_CallMethod(numpy, "dtype", "s", names[found])))
        found++;
    PyErr_Clear();
    PyObject *capsule =
        take_attribute(take_attribute(take_attribute(numpy, "empty"), "__self__"), "_ARRAY_API");
    void **api = capsule && found == OTHER_TYPE ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    if (api && ((unsigned (*)(void))api[NUMPY_ABI_VERSION])() >> 24 <= 2) numpy_api = api;
    return numpy_api;
}

static inline bool is_array(PyObject *object) { return Py_TYPE(object) == numpy_api[NUMPY_ARRAY_TYPE]; }

static inline numpy_array *fields_of(PyObject *array) { return (numpy_array *)array; }

/* OTHER_TYPE, unless this is a plain, aligned array with `ndim` dimensions and one of `dtypes`. */
static int element_type(PyObject *object, int ndim) {
    const numpy_array *array = fields_of(object);
    if (!is_array(object) || array->ndim != ndim || !(array->flags & NUMPY_ALIGNED)) return OTHER_TYPE;
    for (int kind = 0; kind < OTHER_TYPE; kind++)
        if (array->dtype == dtypes[kind]) return kind;
    /* An unpickled array has a dtype object of its own. */
    for (int kind = 0; kind < OTHER_TYPE; kind++) {
        const int is_same = PyObject_RichCompareBool(array->dtype, dtypes[kind], Py_EQ);
        if (is_same > 0) return kind;
        if (is_same < 0) PyErr_Clear();
    }
    return OTHER_TYPE;
}

static PyObject *new_array(PyObject *dtype, int ndim, Py_ssize_t *shape) {
    typedef PyObject *maker(void *, PyObject *, int, Py_ssize_t *, void *, void *, int, void *);
    Py_INCREF(dtype); /* NumPy takes this reference over */
    return ((maker *)numpy_api[NUMPY_NEW_FROM_DESCR])(numpy_api[NUMPY_ARRAY_TYPE], dtype, ndim, shape, NULL,
                                                      NULL, 0, NULL);
}
