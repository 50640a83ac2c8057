"""The same columns in every container. Each is made from a dict of lists, in which None is a null."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

HAS_VIEWS = hasattr(pa, "string_view")


def spelled(columns, null):
    return {name: [null if v is None else v for v in values] for name, values in columns.items()}


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in rows(columns)]


def rows(columns):
    return list(map(list, zip(*columns.values(), strict=True)))


def objects(columns):
    return pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in columns.items()})


def masked(values):
    fill = next((value for value in values if value is not None), 0)
    return np.ma.array([fill if v is None else v for v in values], mask=[v is None for v in values])


def masked_rows(columns):
    cells = np.array(rows(columns), object)
    return np.ma.array(np.where(pd.isna(cells), "hidden", cells), mask=pd.isna(cells))


def is_text(values):
    return any(isinstance(value, str) for value in values)


def is_category(name):
    """A booster would read the codes of a categorical column that it knows as numbers, so that is refused."""
    return not name.startswith("real")


def dictionaries(nulls):
    def encode(array):
        return array if array.type in (pa.null(), pa.bool_()) else array.dictionary_encode(nulls)

    return lambda c: pa.table({name: chunked(encode)(v) if is_category(name) else v for name, v in c.items()})


def pandas_with(texts):
    return lambda c: pd.DataFrame({n: pd.array(v, texts if is_text(v) else None) for n, v in c.items()})


def polars_with(texts):
    return lambda c: pl.DataFrame(
        {n: pl.Series(v, dtype=texts(v) if is_text(v) else None) for n, v in c.items()}
    )


def arrow_with(make):
    return lambda columns: pa.table({name: make(values) for name, values in columns.items()})


def texts_as(kind):
    return lambda values: pa.array(values, kind() if is_text(values) else None)


def sliced(values):
    """Starts at an offset that is no whole byte of the validity bitmap."""
    return pa.array(values[:1] * 3 + values + values[:1])[3:-1]


def chunked(make):
    """Each chunk is made by itself, so that dictionaries differ."""

    def in_chunks(values):
        kind, cut = pa.array(values).type, len(values) // 3
        return pa.chunked_array([make(pa.array(part, kind)) for part in (values[:cut], [], values[cut:])])

    return in_chunks


NAMED = {
    "dict": dict,
    "dict of NA": lambda c: spelled(c, pd.NA),
    "dict of masked arrays": lambda c: {name: masked(values) for name, values in c.items()},
    "dict of series": lambda c: dict(pandas_with("string")(c).items()),
    "dict of polars": lambda c: pl.DataFrame(c).to_dict(),
    "dict of arrow": lambda c: dict(zip(c, dictionaries("mask")(c).columns, strict=True)),
    "records": records,
    "records of NaT": lambda c: records(spelled(c, pd.NaT)),
    "record array": lambda c: objects(c).to_records(),
    "masked record array": lambda c: np.ma.array(
        objects(spelled(c, "hidden")).to_records(index=False), mask=objects(c).isna().to_records(index=False)
    ),
    "series": lambda c: [row for _, row in objects(c).iterrows()],
    "pandas objects": objects,
    "pandas objects with NA": lambda c: objects(spelled(c, pd.NA)),
    "pandas strings": pandas_with("string[python]"),
    "pandas arrow strings": pandas_with("string[pyarrow]"),
    "pandas on arrow": lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas on dictionaries": lambda c: dictionaries("mask")(c).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "polars sliced": lambda c: pl.DataFrame({name: values[:1] * 3 + values for name, values in c.items()})[
        3:
    ],
    "polars chunks": lambda c: pl.concat([pl.DataFrame(c)[:1], pl.DataFrame(c)[1:]], rechunk=False),
    "polars categories": polars_with(lambda _: pl.Categorical),
    "polars enums": polars_with(lambda values: pl.Enum(sorted({*values, "unused"} - {None}))),
    "polars objects": polars_with(lambda _: pl.Object),
    "arrow": pa.table,
    "arrow batch": pa.RecordBatch.from_pydict,
    "arrow sliced": arrow_with(sliced),
    "arrow chunks": arrow_with(chunked(lambda array: array)),
    "arrow large": arrow_with(texts_as(pa.large_string)),
    "arrow dictionaries": dictionaries("mask"),
    "arrow nulls in dictionaries": dictionaries("encode"),
    **({"arrow views": arrow_with(texts_as(pa.string_view))} if HAS_VIEWS else {}),
}
POSITIONAL = {
    "lists": rows,
    "tuples of NA": lambda c: tuple(map(tuple, rows(spelled(c, pd.NA)))),
    "object array": lambda c: np.array(rows(c), object),
    "masked array": masked_rows,
    "masked rows": lambda c: [list(row) for row in masked_rows(c)],
}
# These spell a null as NaN, which is another value to a model that learned None.
WITH_NAN = {
    "dict of NaN": lambda c: spelled(c, np.nan),
    "records of NaN": lambda c: records(spelled(c, np.float32("nan"))),
    "pandas objects with NaN": lambda c: objects(spelled(c, np.nan)),
    "pandas": pd.DataFrame,
    "pandas str": pandas_with(pd.Series(["text"]).dtype),
    "pandas categories": lambda c: objects(c).astype(dict.fromkeys(filter(is_category, c), "category")),
    "dict of categoricals": lambda c: {name: pd.Categorical(values) for name, values in c.items()},
}
