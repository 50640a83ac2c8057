"""What a model does not record of its input, and what its conversion therefore has to find out by trial.

A user's first step seldom records its columns, and nothing says which of them hold texts. So a conversion
starts from a guess, and starts again whenever some part of the model corrects it.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from flatwood.errors import ModelError

# The name of one more input column, which stands for all that no part has named yet.
OTHER_COLUMNS = "<Other columns>"
_REMEDY = (
    "the model does not say which columns it takes; pass some of its rows as data= or --data, or have the "
    "first step's `fit` set `self.feature_names_in_ = list(X.columns)`, "
    "or for an array `self.n_features_in_ = X.shape[1]`"
)
_TYPES_REMEDY = "the model does not say which columns hold texts; pass some of its rows as data= or --data"
_MAX_WIDTHS = 8
# A first guess that is wide enough for most positions, and that is itself unlikely.
_ODD_WIDTH = 61


class Revised(BaseException):
    """Ends a conversion whose guesses have changed. It is no `Exception`, so that no converter catches it."""


@dataclass(eq=False)
class Guesses:
    """What the conversions of one model have found out so far.

    data: the user's rows, if any.
    names, width: those of the input, where the first step does not record them.
    is_inferred: the names come from what the model does with its input, which does not show their order.
    is_ordered: the first step gives those names to an array's columns, which shows it after all.
    merges: the other columns are reduced along a row.
    sifts: the tables in which code has chosen among those by type, for any other use.
    may_be_series, is_series: the model reads one column, so its input may be a series; and it is one.
    is_table: the input is a table whose columns the first step takes only by their position.
    texts: the input columns that hold labels, though a step could not tell. By name, if they have names.
    numbers: those that hold numbers, though a step fills their gaps with a text.
    keep_texts: those that still hold texts after `replace` has put numbers for some.
    crossed: those whose texts are joined into a category.
    labels: all the computed labels that some part knows.
    flags: the titles of the input columns that a step takes for booleans.
    own_categories: by the id of a booster, its `Standalone`, if a step computes its category columns.
    shared: the input columns that are a booster's own categories, and that another part reads in its way.
    changes_itself: a step's `transform` writes to the step.
    derives, n_derived: what is done to texts makes derived columns; and how many there is room for.
    has_met_texts: some part would make one.
    wants_derived: without them, the model would refuse some texts that its source takes.
    asks_types: a step chooses columns by their types.
    supplied: the names that code gives a constant after listing the columns, as it does to those it misses.
    first_failure: what stopped a trace on a table, before an array was tried.
    """

    data: Any = None
    names: list[str] | None = None
    width: int | None = None
    is_inferred: bool = False
    is_ordered: bool = False
    merges: bool = False
    sifts: list[Any] = field(default_factory=list)
    may_be_series: bool = False
    is_series: bool = False
    is_table: bool = False
    texts: set[str | int] = field(default_factory=set)
    numbers: set[str | int] = field(default_factory=set)
    keep_texts: set[str | int] = field(default_factory=set)
    crossed: set[str | int] = field(default_factory=set)
    labels: dict[Any, None] = field(default_factory=dict)
    flags: set[str] = field(default_factory=set)
    own_categories: dict[int, Any] = field(default_factory=dict)
    shared: set[int] = field(default_factory=set)
    changes_itself: bool = False
    derives: bool = False
    n_derived: int = 0
    has_met_texts: bool = False
    wants_derived: bool = False
    asks_types: bool = False
    supplied: dict[str, None] = field(default_factory=dict)
    first_failure: tuple[str, str] | None = None
    # By each width of the input that was tried, how many columns came of it.
    _widths_tried: dict[int, int] = field(default_factory=dict)
    _widths_fitted: set[int] = field(default_factory=set)
    _n_labels_crossed: int | None = None
    _may_be_wider: bool = False
    # The numbers that code computed with while the input was open, and whether it then lost unread columns.
    _operands: set[str] = field(default_factory=set)
    _is_cut: bool = False
    _is_revised: bool = False
    # The names that code compared with those of the other columns, and those of them that proved absent.
    _compared: set[str] = field(default_factory=set)
    _absent: set[str] = field(default_factory=set)
    # The ids of the traced steps that were given the other columns, and of those whose columns are all found.
    _open_steps: set[int] = field(default_factory=set)
    _settled_steps: set[int] = field(default_factory=set)

    @property
    def is_open(self) -> bool:
        """Whether the input may have more columns than those that are named."""
        return OTHER_COLUMNS in (self.names or ())

    @property
    def needs_names(self) -> bool:
        """Whether input in the order of training could be misread."""
        return self.is_inferred and not self.is_ordered and len(self.names or ()) > 1

    def begin(self) -> int | None:
        """Start a conversion, and return the number of its inputs if that is a guess."""
        self._is_revised, self.merges, self.sifts = False, False, []
        self._n_labels_crossed = None
        return len(self.names) if self.names else self.width

    def revise(self) -> NoReturn:
        """Start again."""
        self._is_revised = True
        raise Revised

    def resume(self) -> None:
        """Start again, if traced code has caught the call to do so."""
        if self._is_revised:
            raise Revised

    def doubt_input(self) -> None:
        """Note that the first step records nothing. Without data, it is first tried on a table."""
        if self.names is None and self.width is None:
            # PyArrow's `columns` are not their names.
            header = getattr(self.data, "column_names", None) or getattr(self.data, "columns", None)
            header = list(self.data) if isinstance(self.data, Mapping) else header
            shape = [*getattr(self.data, "shape", ())]
            if header is None and self.data is not None:
                from flatwood.data.preview import feature_names  # the table readers take a while to import

                header = feature_names(self.data)
            if header is not None and all(isinstance(name, str) for name in header):
                self.names = list(header)
            elif len(shape) == 2:
                self.width = shape[1]
            else:
                self.names, self.is_inferred = [OTHER_COLUMNS], True
            self.revise()

    def columns_for(self, step: Any, matrix: Any) -> Any:
        """Return what a traced step is given, which lacks the other columns once it has found its own."""
        if not self.is_open or matrix.names is None or OTHER_COLUMNS not in matrix.names:
            return matrix
        if id(step) in self._settled_steps:
            return matrix.take(matrix.names != OTHER_COLUMNS)
        self._open_steps.add(id(step))
        return matrix

    def discover(self, names: Iterable[Any]) -> None:
        """Add columns that a step asks the open input for."""
        known = self.names or []
        if new := [name for name in dict.fromkeys(names) if isinstance(name, str) and name not in known]:
            self.names = [*known[:-1], *new, OTHER_COLUMNS]
            self.revise()

    def consider(self, name: str) -> None:
        """Add a column that a step looks for, until a later part shows that the input lacks it."""
        if name not in self._absent and name not in (self.names or ()):
            self._compared.add(name)
            self.discover([name])

    def supply(self, name: str, is_input: bool) -> None:
        """Note that code gives a column a constant. If it does even when the input has it, drop that."""
        if name in self.supplied and is_input and self.names:
            del self.supplied[name]
            self._absent.add(name)
            self.names.remove(name)
            self.revise()
        if not (is_input or name in self._absent):
            self.supplied[name] = None
            self.discover([name])

    def merge(self, table: Any) -> None:
        """Note a reduction along the rows of a table that holds the other columns."""
        self.merges, self.sifts = True, [each for each in self.sifts if each is not table]

    def note_operand(self, number: float) -> None:
        """Refuse code that computes with its number of columns, if some that it never reads are unknown."""
        if self.is_open:
            self._operands.add(repr(number))
        elif self._is_cut and self.is_inferred and repr(number) not in self._operands:
            raise ModelError(_REMEDY)

    def settle(self, first: Sequence[str] = ()) -> NoReturn:
        """Close the input: it has these columns, and after them the others that were discovered."""
        self.names = [name for name in dict.fromkeys([*first, *(self.names or ())]) if name != OTHER_COLUMNS]
        if not self.names:
            self.names, self.is_inferred, self.width = None, False, 0
        self.revise()

    def give_up(self) -> NoReturn:
        """Try an array if no column was ever named, and else refuse the model."""
        if self.names == [OTHER_COLUMNS]:
            self.first_failure = "", _REMEDY
            self.settle()
        raise ModelError(_REMEDY)

    def try_series(self) -> None:
        """Try a series, if an array is only a guess."""
        if self.may_be_series and self.width == 0 and not self.is_series:
            self.is_series = True
            self.revise()

    def try_table(self) -> None:
        """Try a table without names, if neither one with names nor an array would do."""
        if not self.is_table:
            self.is_table, self.width = True, _ODD_WIDTH
            self._widths_tried.clear()
            self._widths_fitted.clear()
            self.revise()

    def after_failure(self, failure: tuple[str, str]) -> str:
        """Try an array if a trace failed on a table that is only a guess. Returns advice for its message."""
        if self.names == [OTHER_COLUMNS]:
            self.first_failure = failure
            self.settle()
        self.try_series()
        if self.is_series or _REMEDY in failure[1]:
            return ""
        if self.is_open or self._widths_tried or self.width == 0:
            return f"perhaps since {_REMEDY}"
        return f"perhaps since {_TYPES_REMEDY}" if self.asks_types and self.data is None else ""

    def meet(self, matrix: Any, count: int, estimator: Any) -> None:
        """Correct the guesses by a part that knows how many columns it takes, and perhaps their names."""
        wanted, given = _names_of(estimator), None if matrix.names is None else matrix.names.tolist()
        origins = matrix.origins.tolist()
        if self.is_open and self.names and len(self.names) - 1 in origins:
            if wanted is None or given is None or OTHER_COLUMNS not in given:
                self.give_up()
            if self.merges and self.sifts:  # a column that is counted and then dropped would never be found
                raise ModelError(_REMEDY)
            if absent := self._compared.intersection(given).difference(wanted, self._absent):
                self._absent |= absent
                self.names = [name for name in self.names if name not in absent]
                self.revise()
            inputs_found = _inputs_behind(wanted, given, [self.names[each] for each in origins], self.names)
            if self._open_steps <= self._settled_steps:
                self.settle(inputs_found)
            # Another member of a union may still take more columns.
            self._settled_steps |= self._open_steps
            self.names = list(dict.fromkeys([*inputs_found, *self.names]))
            self.revise()
        if self.names and wanted and given and wanted != given and sorted(wanted) == sorted(given):
            raise ModelError(f"{type(estimator).__name__} would get its columns in another order: {_REMEDY}")
        if wanted is not None and given is not None and len(wanted) != len(given):
            # A step has chosen columns by their types.
            extra = [origin for name, origin in zip(given, origins, strict=True) if name not in wanted]
            inputs = enumerate(matrix.schema.names or ())
            for column in [*extra, *(at for at, name in inputs if name in wanted and name not in given)]:
                matrix.categories.doubt(column)
        if (
            wanted is None
            and self.asks_types
            and self.data is None
            and self.width is None
            and count != len(origins)
        ):
            raise ModelError(_TYPES_REMEDY)
        if self.width is not None and 0 not in self._widths_tried:
            self._correct_width(matrix.schema.derived.n_given, len(origins), count)

    def _correct_width(self, width: int, found: int, wanted: int) -> None:
        """Take the number of columns that a part is given for a linear function of the input's."""
        if found == wanted:
            self._widths_tried[0] = 0
            return
        last_width, last_found = [(0, 0), *self._widths_tried.items()][-1]
        self._widths_tried[width] = found
        step = (wanted - found) * (width - last_width) / (found - last_found) if found != last_found else 0
        self.width = max(width + (round(step) or (1 if wanted > found else -1)), 1)
        if not step or self.width in self._widths_tried or len(self._widths_tried) > _MAX_WIDTHS:
            raise ModelError(_REMEDY)
        self.revise()

    def fit_width(self, wanted: int) -> None:
        """Try another width, if it is a guess and traced code meets the columns with a fitted array."""
        if self.width is not None and self.data is None and wanted not in self._widths_fitted:
            self._widths_fitted.add(wanted)
            self.width = wanted
            self.revise()

    def widened(self, width: int) -> "Guesses | None":
        """Return guesses that insist on one more column, if the input's width is a guess."""
        if self.width is None or self.data is not None or self.is_series:
            return None
        return replace(self, width=width + 1, _widths_tried={0: 0}, _widths_fitted=set())

    def doubt_width(self, is_used: list[bool], is_used_if_wider: list[bool]) -> None:
        """Refuse a guess that a wider input would also fit, unless the code picks each of its columns."""
        if not all(is_used) or is_used_if_wider != [*is_used, False]:
            raise ModelError(_REMEDY)
        self._may_be_wider = True

    def labels_to_cross(self) -> list[str]:
        """Return the texts that a joined category may be. The conversion starts again if parts add more."""
        if self._n_labels_crossed is None:
            self._n_labels_crossed = len(self.labels)
        return [each for each in self.labels if isinstance(each, str)]

    def finish(self, is_used: Sequence[bool]) -> None:
        """Close the input after a conversion that did not need its other columns."""
        if self.is_open:
            self._is_cut = True
            self.give_up() if is_used[-1] else self.settle()
        if self._n_labels_crossed not in (None, len(self.labels)):
            self.revise()

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user may not expect of the compiled model."""
        note = (
            "the model does not record the order of its columns, so it takes only tables and dicts; "
            "for arrays and for C, pass a table of its training rows as data= or --data"
        )
        on_width = (
            "the model does not record how many columns it takes, so the file takes just those that its code "
            "reads; if there are more, pass some of its rows as data= or --data"
        )
        return (note,) * self.needs_names + (on_width,) * self._may_be_wider


def _names_of(estimator: Any) -> list[str] | None:
    """Return the names of a fitted part's columns, but not those that a booster invents for an array."""
    for attribute in "feature_names_in_", "feature_names_", "feature_name_":
        if (names := getattr(estimator, attribute, None)) is not None:
            are_invented = all(re.fullmatch(f"(Column_)?{at}", str(name)) for at, name in enumerate(names))
            return None if are_invented else list(names)
    return None


def _inputs_behind(wanted: list[str], given: list[str], origins: list[str], known: list[str]) -> list[str]:
    """Return the input columns that a step turns into the `wanted` ones, from what it made of the `known`."""
    # Such as "<Other columns>_squared", which stands for one of each.
    patterns = [name.partition(OTHER_COLUMNS) for name in given if OTHER_COLUMNS in name != OTHER_COLUMNS]
    made = {f"{before}{name}{after}" for before, _, after in patterns for name in wanted}
    # LightGBM stores a space as an underscore.
    sources = {name.replace(" ", "_"): origin for name, origin in zip(given, origins, strict=True)}
    sources |= {name: name if name in known else origin for name, origin in zip(given, origins, strict=True)}
    inputs = []
    for name in (name for name in wanted if name not in made):
        source = sources.get(name, name)
        if source == name or source not in wanted:
            inputs.append(source)
    return inputs
