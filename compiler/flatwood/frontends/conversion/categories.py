"""Gives each category column one vocabulary, which all the parts of a model that read it share."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.conversion.guesses import Guesses
from flatwood.frontends.conversion.schema import SchemaBuilder
from flatwood.frontends.conversion.texts import Text
from flatwood.ir import Categories, Slots
from flatwood.ir.arrays import Ints
from flatwood_runtime.schema import Category, Cleaning
from flatwood_runtime.spellings import METHODS, depends_on_type

# By input column, the function that gives a text's hash.
Hashes: TypeAlias = Mapping[int, Callable[[str], float]]

# The code of a label that no step knows. It is not NaN, which encoders and imputers treat apart.
UNKNOWN = -1.0
# The code of None in a column of 32-bit hashes.
NONE_AMONG_HASHES = 2.0**40
# From here on, neighbouring integers are the same float64.
EXACT_INTEGERS = 1 << 53


class CategoryBuilder:
    """Numbers the labels of each input column, and refuses a column that is read in two ways.

    Its methods take slots with the input column behind each. Input column i is slot i, so the two are
    equal as long as no step has changed the column.

    hashed: the columns in which labels stand for their hashes, since CatBoost reads them after an imputer.
    wants_hashed: the columns that turn out to be such, and need another conversion.
    texts: the label behind each hash that a step knows.
    cleanings: by column, the method and arguments of each thing that is done to its texts in turn.
    n_cleanings: by slot, how many of those its labels have had. A label has a code for each such level.
    made_texts: by slot, what steps have done to the input's texts, in case a vectorizer reads it.
    levels: by slot, all the labels or numbers that it can hold but NaN, if a step computed it from few.
    typed: by slot, the categories of a column that has pandas' category type.
    tested: by slot and test, whether its texts pass.
    recoded: the slots that hold a booster's own codes.
    """

    def __init__(self, schema: SchemaBuilder, hashed: Hashes, guesses: Guesses) -> None:
        self.hashed = hashed
        self.wants_hashed: dict[int, Callable[[str], float]] = {}
        self.texts: dict[float, Category] = {}
        self.cleanings: dict[int, list[tuple[str, tuple[Any, ...]]]] = {}
        self.n_cleanings: dict[int, int] = {}
        self.made_texts: dict[int, Text] = {}
        self.levels: dict[int, Sequence[Any]] = {}
        self.typed: dict[int, Sequence[Any]] = {}
        self.tested: dict[tuple[int, Any], Any] = {}
        self.recoded: set[int] = set()
        self._schema, self._guesses = schema, guesses
        # The labels that steps compute are no input's, and share one vocabulary.
        self._made: dict[Any, float] = {}
        self._made_slots: set[int] = set()
        self._taken_for_numbers: set[int] = set()
        self._must_be_numbers: set[int] = set()
        self._asked_about: set[int] = set()
        self._of_any_kind: set[int] = set()
        self._replaced: set[int] = set()
        self._printed: set[int] = set()
        self._verbatim: set[int] = set()
        self._taken_for_texts: set[int] = set()
        self._vocabularies: dict[int, dict[Any, float]] = {column: {} for column in hashed}
        self._declared: dict[int, Categories] = {}
        self._is_number = np.zeros(schema.n_inputs, bool)
        self._knows_none: set[int] = set()
        self._code_slots: set[int] = set()
        self._value_slots: set[int] = set()

    def keys_of(self, slot: int, column: int, categories: Iterable[Any]) -> list[float]:
        """Return the number that a slot holds for each category: the category itself, or its code."""
        values = [
            each.item() if isinstance(each, np.bool_ | np.number | np.str_) else each for each in categories
        ]
        if slot in self._made_slots:
            return [math.nan if value != value else self.made_code(value) for value in values]
        for value in values:
            if not isinstance(value, str | int | float | None):
                raise UnsupportedModelError(
                    f"categories of type {type(value).__name__} are not supported; use text or numbers"
                )
        if None in values:
            self._knows_none.add(column)
        labels = [value for value in values if value == value]
        are_numbers = all(
            isinstance(v, float) or (isinstance(v, int) and abs(v) < EXACT_INTEGERS) for v in labels
        )
        if are_numbers and not self.holds_codes(slot, column):
            self._is_number[column] |= bool(labels) and slot == column
            return [float(value) for value in values]
        codes = iter(self.codes(slot, column, labels))
        return [next(codes) if value == value else math.nan for value in values]

    def codes(self, slot: int, column: int, labels: Sequence[Category]) -> list[float]:
        """Return the numbers that stand for labels in a slot. A column's vocabulary only ever grows."""
        self._schema.refuse_dates(np.array([slot]), np.array([column]))
        if self.is_joined(slot):
            self._guesses.crossed.update(map(self._name_of, self.made_texts[slot].columns))
            self._guesses.revise()
        if slot in self._made_slots:
            return [*map(self.made_code, labels)]
        if slot not in self._code_slots:
            self.doubt(column)
            if slot != column and column in self._replaced:
                self._guesses.keep_texts.add(self._name_of(column))
                self._guesses.revise()
            if slot != column:
                raise self._conflict(column)
        if column in self._declared and self._declared[column].kind != "numeric":
            self._share(column)
        vocabulary = self._vocabularies.setdefault(column, {})
        if column not in self.hashed:
            keys = (_key(self.n_cleanings.get(slot, 0), label) for label in labels)
            return [float(vocabulary.setdefault(key, len(vocabulary))) for key in keys]
        codes = [self._hash(column, label) for label in labels]
        vocabulary.update(zip(labels, codes, strict=True))
        return codes

    def made_code(self, label: Any) -> float:
        """Return the number that stands for a label in the slots of `make_labels`."""
        self._guesses.labels.setdefault(label)
        return self._made.setdefault(label, float(len(self._made)))

    def make_labels(self, slot: int, levels: Sequence[Any] | None) -> None:
        """Note that a step computed a slot that holds the `made_code`s of these labels or of any, and NaN."""
        self._code_slots.add(slot)
        self._made_slots.add(slot)
        self.levels.pop(slot, None)
        self.levels |= {} if levels is None else {slot: levels}

    def is_made(self, slot: int) -> bool:
        """Return whether the slot's labels are computed, and not an input's."""
        return slot in self._made_slots

    def vocabulary_of(self, slot: int, column: int) -> dict[Any, float] | None:
        """Return the code of each label that the slot is known to take, or None if it holds numbers."""
        if slot in self._made_slots:
            return {label: self.made_code(label) for label in self.levels.get(slot, [*self._made])}
        if not self.holds_codes(slot, column):
            return None
        level = 0 if column in self.hashed else self.n_cleanings.get(slot, 0)
        codes = self._vocabularies[column].items()
        return {_split(key)[1]: float(code) for key, code in codes if _split(key)[0] == level}

    def guess_text(self, column: int, is_binding: bool = True) -> bool:
        """Return whether an input column holds labels. It is taken for numbers until a step has a `doubt`.

        is_binding: a wrong guess would change the step's results, so that texts must then be refused.
        """
        key, dtypes = self._name_of(column), getattr(self._guesses.data, "dtypes", {})
        is_shown = hasattr(dtypes, "iloc") and key in dtypes and dtypes[key].kind == "O"
        if hasattr(dtypes, "iloc") and key in dtypes and dtypes[key].kind == "M":
            self._schema.read_dates(column)
        if is_text := key in self._guesses.texts or is_shown:
            self.codes(column, column, [])
        elif not self._is_number[column]:
            self._asked_about.add(column)
            if is_binding:
                self._taken_for_numbers.add(column)
                self._must_be_numbers.add(column)
        return is_text

    def if_needed(self, column: int, operation: Callable[[], Any]) -> Any:
        """Run an operation on one column, whose type then matters only if a later step needs the result."""
        was_used, was_guessed = self._schema.is_used[column], column in self._must_be_numbers
        if [*getattr(result := operation(), "origins", ())] == [column]:
            self._schema.is_used[column] = was_used
            self._must_be_numbers -= set() if was_guessed else {column}
        return result

    def idle_guesses(self) -> dict[int, str | int]:
        """Return the name of each column that no step needs, though one asked whether it holds texts."""
        idle = (each for each in self._must_be_numbers if not self._schema.is_used[each])
        return {column: self._name_of(column) for column in idle}

    def excuse(self, columns: Iterable[int]) -> None:
        """Note that the types of these columns do not matter after all."""
        self._must_be_numbers.difference_update(columns)

    def takes_text(self, column: int) -> bool:
        """Return whether a text can fill the gaps of an input column, until a step computes with it."""
        self._taken_for_texts.add(column)
        return self._name_of(column) not in self._guesses.numbers

    def becomes_numbers(self, column: int) -> bool:
        """Return whether `replace` leaves only numbers in a column, until a step reads texts there."""
        if is_assumed := self._name_of(column) not in self._guesses.keep_texts:
            self._replaced.add(column)
        return is_assumed

    def are_crossed(self, columns: Iterable[int]) -> bool:
        """Return whether these columns' texts are joined into a category, and not for a vectorizer."""
        return self._guesses.derives or not self._guesses.crossed.isdisjoint(map(self._name_of, columns))

    def doubt_text(self, column: int) -> None:
        """Convert the model again, if only the text that fills its gaps made a column one of labels."""
        if column in self._taken_for_texts and self._name_of(column) not in self._guesses.numbers:
            self._guesses.numbers.add(self._name_of(column))
            self._guesses.revise()

    def doubt(self, column: int) -> None:
        """Convert the model again, if a column that should hold labels was only guessed to hold numbers."""
        if column in self._asked_about:
            self._guesses.texts.add(self._name_of(column))
            self._guesses.revise()

    def read_anything(self, slot: int) -> None:
        """Note that a step reads a slot, and takes labels as well as numbers."""
        self._of_any_kind.add(slot)

    def read_verbatim(self, column: int, takes_numbers: bool) -> None:
        """Note that another column is derived from an input's own values, which are texts if nothing else."""
        if takes_numbers:
            self._of_any_kind.add(column)
            self._verbatim.add(column)
        elif column not in self._schema.dates:
            self.codes(column, column, [])

    def holds_numbers(self, column: int) -> bool:
        """Return whether a step has computed with an input column."""
        return bool(self._is_number[column])

    def clean(self, slot: int, column: int, method: str, arguments: tuple[Any, ...]) -> dict[float, float]:
        """Note that a step cleans a slot's texts. Returns the new code, or NaN, for each of its labels."""
        self.codes(slot, column, [])
        if column in self.hashed:
            if method != "str":
                raise self.refusal_of_change(column)
            self._printed.add(column)  # as CatBoost itself does, before it hashes a label
            return {}
        level, cleanings = self.n_cleanings.get(slot, 0), self.cleanings.setdefault(column, [])
        if level == len(cleanings):
            cleanings.append((method, arguments))
        if method == cleanings[level][0] == "test":  # they are all run at once
            cleanings[level] = method, tuple(dict.fromkeys([*cleanings[level][1], *arguments]))
        elif cleanings[level] != (method, arguments):
            raise UnsupportedModelError(
                f"the texts of column {self._schema.title(column)} go through both `{cleanings[level][0]}` "
                f"and `{method}`, each from the start; give each its own copy of the column in the input"
            )
        return self._clean_labels(column, level)

    def follow(self, earlier: "CategoryBuilder") -> None:
        """Know from the start each label of the columns that are cleaned, so that `clean` misses none."""
        for column, cleanings in earlier.cleanings.items():
            if column in self.hashed:
                continue
            self.cleanings[column], vocabulary = cleanings, self._vocabularies.setdefault(column, {})
            for level in range(len(cleanings) + 1):
                for label in earlier._labels(column, level):
                    vocabulary.setdefault(_key(level, label), len(vocabulary))
                if level < len(cleanings):
                    self._clean_labels(column, level)

    def holds_codes(self, slot: int, column: int) -> bool:
        """Return whether the slot holds a vocabulary's codes, and not the user's numbers."""
        return slot in self._code_slots or (slot == column and column in self._vocabularies)

    def is_joined(self, slot: int) -> bool:
        """Return whether the slot stands for several texts end to end, which have no code."""
        return slot in self.made_texts and self.made_texts[slot].is_joined

    def read_numbers(self, slots: Slots, columns: Ints) -> None:
        """Note that a step computes with these slots."""
        self._schema.refuse_dates(slots, columns)
        self._is_number[columns[slots == columns]] = True
        for column in columns[np.isin(slots, list(self._code_slots))]:
            self.doubt_text(column)
            raise self._conflict(column)

    def pass_codes(self, slots: Slots, sources: Slots, is_cleaned: bool = False) -> None:
        """Note that a step wrote vocabulary codes to these slots, in place of those in the sources."""
        self._code_slots.update(slots.tolist())
        for slot, source in zip(slots.tolist(), sources.tolist(), strict=True):
            if source in self._made_slots:
                self._made_slots.add(slot)
            self.n_cleanings[slot] = self.n_cleanings.get(source, 0) + is_cleaned

    def pass_values(self, slots: Slots, sources: Slots, columns: Ints) -> None:
        """Note that a step copied the user's values to these slots, without making numbers of them."""
        are_given = (sources == columns) | np.isin(sources, list(self._value_slots))
        self._value_slots.update(slots[are_given].tolist())

    def declare_numbers(self, slot: int, column: int, known: tuple[Category, ...]) -> None:
        """Note the categories of an encoder of numbers, if they are still the user's own values."""
        if slot == column or slot in self._value_slots:
            self.declare(column, column, Categories("numeric", known))

    def declare(
        self, slot: int, column: int, categories: Categories, hash_of: Callable[[str], float] | None = None
    ) -> None:
        """Take over a part's own rule for a category column. `hash_of` goes with hashed categories."""
        if slot in self.recoded:
            return
        if categories.kind == "hashed" or any(isinstance(value, str) for value in categories.values):
            self.doubt(column)
        if slot == column and categories.kind != "numeric" and self._vocabularies.get(column):
            self._share(column)
        is_shared = column in self._guesses.shared and categories.kind == "hashed"
        if column in self.hashed and (categories.kind != "hashed" or (slot == column and not is_shared)):
            raise self._conflict(column)
        if (slot != column or is_shared) and not (column in self.hashed and self.holds_codes(slot, column)):
            if hash_of and categories.kind == "hashed" and column not in self.hashed:
                self.wants_hashed[column] = hash_of
                return
            if categories.kind == "numeric":
                return
            raise self.refusal_of_change(column)
        known = self._declared.setdefault(column, categories)
        if known.kind == categories.kind == "numeric":
            values = tuple({}.fromkeys(known.values + categories.values))
            self._declared[column] = known._replace(values=values)
        elif known.kind == categories.kind == "hashed":  # each member of an ensemble keeps its own hashes
            hashes: set[Any] = {*known.values, *categories.values}
            self._declared[column] = known._replace(values=tuple(sorted(hashes)))
        elif (known.kind, known.values) != (categories.kind, categories.values):
            self._share(column)
            raise self._conflict(column)
        elif categories.unknown is None:
            self._declared[column] = categories
        elif known.unknown is not None and repr(known.unknown) != repr(categories.unknown):
            raise self._conflict(column)

    def refuse_hashed(self, column: int) -> None:
        """Refuse to encode a column whose hashes are for a booster after the encoder, and not beside it."""
        if column in self.hashed and column not in self._guesses.shared:
            raise self.refusal_of_change(column)

    def refusal_of_change(self, column: int) -> UnsupportedModelError:
        """Return the error for a column that reaches a booster's own categories through another step."""
        return UnsupportedModelError(
            f"column {self._schema.title(column)} is changed by an earlier step and then read as a native "
            f"category; pass it through unchanged or only imputed, or encode it with scikit-learn alone"
        )

    def finish(self) -> dict[int, Categories]:
        """Return the rule of each category column."""
        categories = dict(self._declared)
        self._must_be_numbers -= self._verbatim
        # A wrong guess must show, as a refusal of the texts.
        self._schema.use(np.array(sorted(self._must_be_numbers - {*self._schema.dates}), int))
        self._of_any_kind -= self._taken_for_numbers
        for column in self._of_any_kind.difference(categories, self._schema.texts, self._schema.dates):
            may_be_text = self._schema.names or column in self._verbatim
            if column < self._schema.n_inputs and may_be_text and not self._is_number[column]:
                self._vocabularies.setdefault(column, {})
        for column, vocabulary in self._vocabularies.items():
            if not self._schema.is_used[column] and self._guesses.asks_types:
                self._schema.object_columns.setdefault(column, math.nan)  # a step drops it for its type
            if not self._schema.is_used[column] or column in self._schema.texts:
                continue
            if (
                self._guesses.derives
                and not vocabulary
                and (column in categories or column in self._schema.dates)
            ):
                continue  # all that was known is that it holds texts
            labels = [_split(key)[1] for key in vocabulary]
            none = (
                float([*vocabulary.values()][labels.index(None)]) if column in self._knows_none else math.nan
            )
            if column in self.hashed:
                hashes: set[Any] = {*categories[column].values, *vocabulary.values()} - {NONE_AMONG_HASHES}
                # CatBoost would print True as "1".
                if column in self._printed and hashes & {*map(self.hashed[column], ("False", "True"))}:
                    raise self.refusal_of_change(column)
                known = tuple(sorted(map(int, hashes)))
                categories[column] = Categories("hashed", known, none=none, imputed=True)
                continue
            if column in categories:
                raise self._conflict(column)
            steps = enumerate(self.cleanings.get(column, ()))
            cleanings = (
                Cleaning(sum(_split(key)[0] <= at for key in vocabulary), *each) for at, each in steps
            )
            categories[column] = Categories("labelled", tuple(labels), UNKNOWN, none, cleanings=(*cleanings,))
        for column, rule in categories.items():
            if rule.kind != "numeric" and self._is_number[column]:
                raise self._conflict(column)
        return dict(sorted(categories.items()))

    def _name_of(self, column: int) -> str | int:
        return self._schema.names[column] if self._schema.names else column

    def _labels(self, column: int, level: int) -> list[Category]:
        return [label for at, label in map(_split, self._vocabularies.get(column, ())) if at == level]

    def _clean_labels(self, column: int, level: int) -> dict[float, float]:
        (method, arguments), vocabulary, moves = self.cleanings[column][level], self._vocabularies[column], {}
        for label in self._labels(column, level):
            tests = arguments if method == "test" else ()
            if isinstance(label, str) and any(depends_on_type(label, *each) for each in tests):
                raise UnsupportedModelError(
                    f"whether pandas finds the pattern in {label!r} depends on the type of column "
                    f"{self._schema.title(column)}; list the letters that you mean, as in [Ii], "
                    "in place of case=False"
                )
            takes_it = isinstance(label, str) or (method == "str" and label is not None)
            result: Any = (
                METHODS[method](label, *arguments) if takes_it else None if label is None else math.nan
            )
            code = (
                vocabulary.setdefault(_key(level + 1, result), len(vocabulary))
                if result == result
                else result
            )
            moves[float(vocabulary[_key(level, label)])] = float(code)
        return moves

    def _hash(self, column: int, label: Category) -> float:
        if label is None:
            return NONE_AMONG_HASHES
        if isinstance(label, float):
            raise UnsupportedModelError(
                f"column {self._schema.title(column)} is imputed with {label!r}, and CatBoost takes no "
                "floats as categories; use a text or an integer"
            )
        code = self.hashed[column](label if isinstance(label, str) else str(int(label)))
        self.texts[code] = label
        return code

    def _share(self, column: int) -> None:
        """Convert the model again, with one vocabulary for a column that a booster and another part read."""
        if column not in self._guesses.shared and column not in self.hashed:
            self._guesses.shared.add(column)
            self._guesses.revise()

    def _conflict(self, column: int) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"parts of the model read column {self._schema.title(column)} in different ways, as a number or "
            f"as different kinds of category; give each part its own copy of the column"
        )


def _key(level: int, label: Category) -> Any:
    """Return a vocabulary's key for a label that has had so many cleanings."""
    return (level, label) if level else label


def _split(key: Any) -> tuple[int, Category]:
    return key if isinstance(key, tuple) else (0, key)
