# Fast paths for the commonest calls, which would otherwise spend longer in Python than in the model.
# A shortcut words no error of its own: whatever is unusual or refused goes to the Predictor.

cdef class Shortcut:
    """Stands in for one method of the Predictor."""

    cdef dict __dict__
    cdef object predictor, general, packed_plan

    def __init__(self, predictor, name):
        self.predictor, self.general = predictor, getattr(predictor, name)
        self.__name__, self.__doc__, self.__wrapped__ = name, self.general.__doc__, self.general

    def __reduce__(self):
        return getattr, (self.predictor, self.__name__)

    def __repr__(self):
        return repr(self.general)


cdef class BatchShortcut(Shortcut):
    cdef bint takes_arrays

    def __init__(self, predictor, name):
        Shortcut.__init__(self, predictor, name)
        self.packed_plan, self.takes_arrays = predictor._plans[name], predictor._takes_arrays

    def __call__(self, X, *, n_jobs=1):
        if self.takes_arrays:
            result = score_array(self.packed_plan, X, n_jobs)
            if result is not None:
                return result
        return self.predictor._general_path(self.__name__, X, n_jobs)


cdef class RowShortcut(Shortcut):
    cdef row_plan plan

    def __init__(self, predictor, name):
        Shortcut.__init__(self, predictor, name)
        self.packed_plan = predictor._plan_row(name.removesuffix("_one"))
        self.plan = unpack_row_plan(self.packed_plan)

    def __call__(self, row):
        cdef float_mode host = enter_standard_mode()
        try:
            answer = self.call(row)
            return self.general(row) if answer is None else answer
        finally:
            leave_standard_mode(host)

    cdef object call(self, row):
        """The answer, or None."""
        return score_row(&self.plan, row)


cdef class DerivingShortcut(RowShortcut):
    """For a row from whose texts the runtime first computes more columns."""

    cdef RowShortcut inner
    cdef object extended

    def __init__(self, predictor, name):
        RowShortcut.__init__(self, predictor, name)
        self.inner = (TextColumnsShortcut if predictor._schema.texts else RowShortcut)(predictor, name)
        self.extended = predictor._inputs.extended

    cdef object call(self, row):
        row = self.extended(row)
        return None if row is None else self.inner.call(row)


cdef class TextBatchShortcut(Shortcut):
    """Answers a list of one text as a row, once the Predictor has shown the type of its answers."""

    cdef object of_row, as_array, dtype

    def __init__(self, predictor, name):
        Shortcut.__init__(self, predictor, name)
        self.of_row, self.as_array = with_shortcut(predictor, name + "_one"), builtins.__import__("numpy").array

    def __call__(self, X, *, n_jobs=1):
        if type(X) is not list or len(X) != 1 or type(text := X[0]) is not str or n_jobs != 1:
            return self.general(X, n_jobs=n_jobs)
        if self.dtype is not None:
            return self.as_array((self.of_row(text),), self.dtype)
        result = self.general(X)
        self.dtype = result.dtype
        return result


cdef object with_shortcut(predictor, name):
    """The predictor's member of that name, or a shortcut to it where there is one."""
    member = getattr(predictor, name)
    if name == "shap_values" or name.removesuffix("_one") not in predictor._plans or not find_numpy():
        return member
    schema = predictor._schema
    if not name.endswith("_one"):
        if not (schema.text or (schema.derived and schema.derived.is_series)):
            return BatchShortcut(predictor, name)
        return TextBatchShortcut(predictor, name) if hasattr(predictor, name + "_one") else member
    if schema.derived:
        return DerivingShortcut(predictor, name)
    if schema.text or schema.texts:
        return (TextShortcut if schema.text else TextColumnsShortcut)(predictor, name)
    return (RecordShortcut if schema.records else RowShortcut)(predictor, name)
