"""Texts from every kind of sequence."""

import numpy as np
import pandas as pd
import pytest

from flatwood_runtime.texts import as_list


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", "category"])
@pytest.mark.parametrize("count", [0, 1, 40])
def test_a_series_gives_its_texts_and_keeps_its_gaps(dtype, count):
    texts = [f"é {i}" for i in range(count)]
    assert as_list(pd.Series(["dropped", *texts], dtype=dtype)[1:]) == texts
    gappy = pd.Series([*texts, None], dtype=dtype)
    assert repr(as_list(gappy)) == repr(np.asarray(gappy).tolist())
