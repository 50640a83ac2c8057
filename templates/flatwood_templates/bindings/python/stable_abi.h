/* Comes before Python.h. A file is for the stable ABI of ordinary Python, even if a free-threaded one builds
 * it. */
#include <pyconfig.h>
#undef Py_GIL_DISABLED
