"""What a model accepts, as one typed value.

A front end makes it, a compiled file stores it (see `description`), and the runtime, the readers of data
files and the check all go by it. These are named tuples because `dataclasses` would slow every first call.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

Category: TypeAlias = str | int | float | bool | None
FloatName: TypeAlias = Literal["float32", "float64"]
TypeTest: TypeAlias = Literal[
    "float32",
    "float32 as array",
    "integer",
    "integer array",
    "numeric as array",
    "not boolean",
    "not polars",
    "some boolean",
]


class Cleaning(NamedTuple):
    """One thing that the model does to a column's texts, such as lower-casing them.

    start: the categories before this position are compared with a text before that, and the rest after.
    method, arguments: a key of `spellings.METHODS`, and what it takes after the text.
    """

    start: int
    method: str
    arguments: tuple[Any, ...] = ()


class Categories(NamedTuple):
    """How one category column becomes a number. NaN stays NaN.

    kind
        "numeric": the number is the value itself; `values` only documents the known ones. Texts are
        refused, since an encoder would not take "3" for 3.
        "labelled": the number is the value's position in `values`.
        "coded": as "labelled", but a numeric array holds positions already, not values.
        "hashed": the number is the signed low 32 bits of the CityHash64 of the value's text, and `values`
        holds the hashes that the model knows. Integers count as their decimal text. Floats are refused,
        and so are missing values, unless the column is `imputed`.
    unknown: the number for a value outside `values`, or None to refuse it ("labelled" and "coded").
    none: the number for every missing value but NaN. It is NaN too, unless the model learned None.
    cleanings: are applied in turn to a value, until it is one of `values` ("labelled").
    """

    kind: Literal["numeric", "labelled", "coded", "hashed"]
    values: tuple[Category, ...]
    unknown: float | None = math.nan
    none: float = math.nan
    imputed: bool = False
    cleanings: tuple[Cleaning, ...] = ()

    @property
    def knows_none(self) -> bool:
        """Whether the model learned None as a value of its own, so that a null is not NaN."""
        return not math.isnan(self.none)


class Dates(NamedTuple):
    """How a column of dates becomes microseconds since 1970-01-01 00:00. A missing one is NaN.

    reads_wall: the model reads the clock, so a date in a time zone counts as its local time.
    reads_instant: it compares or subtracts dates, so such a date counts as its time in UTC.
        Where it does both, the two must be the same.
    reads_fractions: a part of a second can matter, so one that the number cannot hold is refused.
    needs_zone: a date without a time zone is refused.
    format: in which the source parses texts: "ISO8601", or one of `strptime`. None if it takes no texts;
        ISO 8601 is then taken all the same.
    coerces: the source takes a text that is no date for a missing one. It becomes infinity, which the model
        tells from a value that was missing from the start.
    infers: the source was given no format, so it also takes some usual ones, with the day first if
        `format` has it so. pandas goes by the first row, and swaps the two if it must. That is refused.
    """

    reads_wall: bool = False
    reads_instant: bool = False
    reads_fractions: bool = False
    needs_zone: bool = False
    format: str | None = None
    coerces: bool = False
    infers: bool = False


class Derivation(NamedTuple):
    """How one column is computed from earlier ones, a row at a time.

    method, arguments: as for `text_methods.method_of`. Or "python", with the source of a module whose
        function `derive` computes it, and whether that must give a boolean.
    sources: one or two columns.
    """

    method: str
    sources: tuple[int, ...]
    arguments: tuple[Any, ...] = ()


class Derived(NamedTuple):
    """The model's last inputs, which the user does not pass: the runtime computes them from texts.

    start: the number of the first.
    columns: those that are needed, in their order.
    is_series: the user passes nothing but texts.
    """

    start: int
    columns: Mapping[int, Derivation]
    is_series: bool = False

    @property
    def sources(self) -> list[int]:
        """The user's columns that they are computed from."""
        return sorted({at for step in self.columns.values() for at in step.sources if at < self.start})


class Records(NamedTuple):
    """How dicts become a model's inputs, each of which is named as a key, or as a key with one of its texts.

    separator: what stands between the two in a name.
    adds_repeats: an input that a dict gives twice is their sum. Otherwise it is stored twice.
    """

    separator: str
    adds_repeats: bool


class Weighted(NamedTuple):
    """Input columns that the source multiplies by a weight while they still have the user's types.

    factor: what integers are multiplied by in their own type, where they can overflow; else None.
    weight_type: the weight's NumPy type, or None for a Python number.
    by_column: a table is still a table then, so each column is rounded in its own type.
    """

    columns: Sequence[int]
    factor: int | None
    weight_type: str | None
    by_column: bool


class Group(NamedTuple):
    """A question about the common type of some input columns. An array of float32 passes every one.

    test
        "float32": the columns are NumPy arrays, and their common type is float32.
        "float32 as array": the same, but lists, and Polars, Arrow and category columns, count as their
        values' type.
        "integer": counted in that way, the common type is an integer.
        "integer array": the same, and the input is no table.
        "numeric as array": the columns do not become an array of objects, as pandas makes of booleans
        beside numbers.
        "not boolean", "not polars": no column is boolean; the input is no Polars table.
        "some boolean": the input is a table, and one of the columns is boolean.
    beside: the type of other values that share an array with the columns.
    pool: unless the input is a pandas table, these columns have become one array, whose type is tested.
    boxes_lists: a list of rows has become an array of objects.
    unwrapped: the columns whose nullable pandas type has become the NumPy type of their values.
    parts: the groups that this one stands for. Input on which they disagree is refused.
    """

    columns: Sequence[int]
    test: TypeTest = "float32"
    beside: str = "bool"
    pool: Sequence[int] = ()
    boxes_lists: bool = False
    unwrapped: Sequence[int] = ()
    parts: tuple[Any, ...] = ()


class Parsing(NamedTuple):
    """What a column of numbers makes of the texts that spell none.

    words: the number for some of them, or None for a missing value.
    coerces: any other is a missing value. Otherwise it is refused.
    """

    column: int
    words: Mapping[str, float | None]
    coerces: bool = False


class Casts(NamedTuple):
    """How the source makes floats of other numbers.

    integer_arrays, integer_columns: the type that integers are rounded to, in an array and in a table.
    keeps_objects: an array of Python objects becomes float64. Otherwise it is rounded as one of integers is.
    integer_steps: what a user's own code computes in the type of the input, each a ufunc's name and its
        operands: numbers, {"column": i} and {"step": i}.
    printed: the columns of texts that also take numbers, since the source calls `astype(str)`.
    """

    integer_arrays: FloatName = "float64"
    integer_columns: FloatName = "float64"
    keeps_objects: bool = False
    weighted: Sequence[Weighted] = ()
    integer_steps: Sequence[Sequence[Any]] = ()
    parsings: Sequence[Parsing] = ()
    printed: Sequence[int] = ()


class TableRules(NamedTuple):
    """What is peculiar in how the source reads a table.

    spaces_as_underscores: it stored `a b` as `a_b`, so a table's names are compared after the same change.
    takes_own_codes: columns in which it would take a table's own category codes for the training codes,
        unless it knows the categories' values.
    needs_names: the order of its columns is not known, so input without names is refused.
    dummies: names that it was guessed to make with `get_dummies`. A table with one shows a wrong guess.
    compared: columns that its own code compares in pandas, which gives NA for NA, and False for NaN.
    tested: columns whose missing texts fail tests such as `str.contains`, but give NaN among objects.
    """

    spaces_as_underscores: bool = False
    takes_own_codes: Sequence[int] = ()
    needs_names: bool = False
    dummies: Sequence[str] = ()
    compared: Sequence[int] = ()
    tested: Sequence[int] = ()


class SvmlightRules(NamedTuple):
    """How svmlight files were read in training, as far as that is known.

    first_feature: the number of column 0.
    absent_feature: what a feature that a line leaves out was taken for.
    """

    first_feature: int | None = None
    absent_feature: Literal["zero", "missing"] | None = None


class StepRules(NamedTuple):
    """What follows from a model's steps. A front end leaves it empty; describing a file fills it in.

    refuses_missing: the columns in which a missing value is an error.
    precision_groups: the questions that a call must answer. Group i is bit i of its `float32_groups`.
    scales_in_input_type: the arithmetic of some column step depends on those answers.
    refuses_repeats: a sparse entry that is stored twice would be lost, and the file's own code is too old
        to say so.
    """

    refuses_missing: Sequence[int] = ()
    precision_groups: Sequence[Group] = ()
    scales_in_input_type: bool = False
    refuses_repeats: bool = False


class Schema(NamedTuple):
    """The input of a model.

    names: of the columns, or None if the model has none, or only invented ones.
    categories, dates: by column.
    ignored: columns that nothing reads. They may hold anything, and a table that has names may lack them.
    wider_rows: the source ignores columns past `n_inputs`.
    absent: the value of an entry that a sparse matrix does not store, or None to refuse sparse input.
    texts: the columns that hold texts, each with the encoding and the error handler for bytes, and then
        the text that stands for a missing one, if that is not refused.
    text: the vectorizer's settings, if the input is a list of texts. The rest then describes its result.
    records: is set if the input is a list of dicts. The rest then describes the rows that they give.
    derived: is set if the last columns are not the user's. The rest describes those too.
    """

    n_inputs: int
    names: tuple[str, ...] | None = None
    categories: Mapping[int, Categories] = {}
    ignored: Sequence[int] = ()
    wider_rows: bool = False
    absent: float | None = 0.0
    texts: Mapping[int, tuple[str, ...]] = {}
    text: Mapping[str, Any] | None = None
    casts: Casts = Casts()
    tables: TableRules = TableRules()
    svmlight: SvmlightRules = SvmlightRules()
    steps: StepRules = StepRules()
    dates: Mapping[int, Dates] = {}
    records: Records | None = None
    derived: Derived | None = None

    @property
    def n_given(self) -> int:
        """The number of columns that the user passes."""
        return self.derived.start if self.derived else self.n_inputs

    def source_of(self, column: int) -> int:
        """The column itself, or the first of the user's that it is derived from."""
        while self.derived and column in self.derived.columns:
            column = self.derived.columns[column].sources[0]
        return column

    def name_of(self, column: int) -> str | None:
        """The column's name, if the model has names."""
        return self.names[column] if self.names else None

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Raise ValueError unless it is that of a batch of rows."""
        width = self.n_inputs
        if len(shape) != 2:
            remedy = "; pass one row to predict_one, or as X.reshape(1, -1)" if len(shape) == 1 else ""
            raise ValueError(f"expected 2-D input of shape (rows, {width}), got shape {shape}{remedy}")
        if shape[1] < width or (shape[1] > width and not self.wider_rows):
            raise ValueError(
                f"expected {'at least ' * self.wider_rows}{width} columns, got {shape[1]}; "
                "pass the columns that the model was trained on"
            )
