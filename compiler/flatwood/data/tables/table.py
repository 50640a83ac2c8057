"""What the formats of tables share: finding columns by name or position, and reading them in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from flatwood.data.files import DataFile
from flatwood.data.streams import name_of
from flatwood.data.tables.fields import Field, TableBlock, find_columns, listing, names_of
from flatwood.data.tables.names import LABEL_NAMES, QUERY_NAMES, is_id_name, is_index, normalise
from flatwood.errors import DataError, Place, UsageError


class Table(ABC):
    """A file whose header has been read. Its rows can be read once.

    names: of its columns. Without a header, they are their numbers from 1.
    index: the positions of the columns in which pandas has saved its index.
    place: where the table starts, for messages.
    header_text: a CSV file's header as it is written there, with its line end.
    is_ordered: its columns have an order, by which they can be taken.
    """

    header_text = ""
    is_ordered = True

    def __init__(self, data: DataFile, header: list[str] | None, n_columns: int, place: Place) -> None:
        self.data, self.place, self.has_header = data, place, header is not None
        self.names = header or [str(position + 1) for position in range(n_columns)]
        self.index = {position for position, name in enumerate(self.names) if is_index(name)}
        self._kept: dict[str, int] = {}

    def keep(self, columns: Sequence[str]) -> None:
        """Have each block carry these columns, given by name or by number, as its `kept`."""
        positions = map(self.position_of, columns)
        self._kept = {self.names[at].strip(): at for at in positions}

    def add_keys(self, names: Iterable[str]) -> None:
        """Count these among the columns of a JSON Lines file, though its first lines may lack them."""
        self.names += [name for name in names if name not in self.names]

    def position_of(self, column: str) -> int:
        """The position of a column that the user gives by name, or else by number."""
        if column.isdecimal() and column not in map(str.strip, self.names):
            return self.position_of_number(column)
        return find_columns(self.names, [column], self.place)[0]

    def position_of_number(self, number: str) -> int:
        """The position of a column that the user gives by its number from 1."""
        if not 0 < int(number) <= len(self.names):
            raise UsageError(f"{self.place}: expected a column from 1 to {len(self.names):,}, got {number}")
        return int(number) - 1

    def locate(self, fields: Sequence[Field], wider_rows: bool = False) -> list[int | None]:
        """The position of each of a model's columns, or None for one that it ignores.

        wider_rows: columns that are taken by position may be followed by others.
        """
        wanted = [field for field in fields if field.kind != "ignored"]
        if fields[0].name is None or not self.has_header:
            positions = self._in_order(len(fields), wider_rows)
            if self.has_header or fields[0].name is not None:
                reason = "the model has no column names" if self.has_header else "there is no header"
                self.data.note(f"{name_of(self.data.path)}: {reason}, so columns are taken by position")
            pairs = zip(fields, positions, strict=True)
            return [None if field.kind == "ignored" else position for field, position in pairs]
        found = find_columns(self.names, names_of(wanted), self.place)
        if self.data.label is not None and self.position_of(self.data.label) in found:
            raise UsageError(f"{self.data.label!r} is one of the model's features, so it cannot be the label")
        in_order = iter(found)
        return [None if field.kind == "ignored" else next(in_order) for field in fields]

    def read(self, fields: Sequence[Field], positions: Sequence[int | None]) -> Iterator[TableBlock]:
        """Blocks with a column for each field, and at least one row. Refuses a row of totals."""
        from flatwood.data.tables.totals import refuse_totals

        # A row's caption stands in the first column or the index, which a model seldom reads.
        captions = sorted({0, *self.index})
        watched = [*fields, *(Field(None, "caption") for _ in captions)]
        kept = [Field(None, "kept") for _ in self._kept]
        blocks = self._blocks([*watched, *kept], [*positions, *captions, *self._kept.values()])
        for block in refuse_totals((self._set_kept_aside(each, len(watched)) for each in blocks), watched):
            yield replace(block, table=block.table.select(range(len(fields))))

    def _set_kept_aside(self, block: TableBlock, width: int) -> TableBlock:
        pairs = zip(self._kept.items(), block.table.columns[width:], strict=True)
        kept = {name: self._kept_values(column, at) for (name, at), column in pairs}
        return replace(block, table=block.table.select(range(width)), kept=kept)

    def _kept_values(self, column: Any, position: int) -> Any:
        return column

    @abstractmethod
    def _blocks(self, fields: Sequence[Field], positions: Sequence[int | None]) -> Iterator[TableBlock]:
        """A position of None gives a column of nulls."""

    def _in_order(self, count: int, wider_rows: bool) -> list[int]:
        """The positions of columns that have no names to be found by."""
        if not self.is_ordered:
            raise DataError.at(
                self.place, "the model takes its columns by position, so the first line must hold every key"
            )
        aside = set(map(self.position_of, self.data.non_features))
        left = [position for position in range(len(self.names)) if position not in aside]
        # An index is never a feature, but a later column whose name is blank may be.
        blank = {at for at in left[1:] if not self.names[at]} if len(left) == count else set()
        left = [position for position in left if position not in self.index - blank]
        if len(left) > count:
            left = [at for at in left if normalise(self.names[at]) not in LABEL_NAMES + QUERY_NAMES]
        if len(left) > count:
            left = [at for at in left if not (at in self._kept.values() and is_id_name(self.names[at]))]
        names = [self.names[position] for position in left]
        # Surplus columns are dropped from the end, so an id in front would shift all the others.
        may_drop = wider_rows and not any(map(is_id_name, names[:count]))
        if len(left) < count or (len(left) > count and not may_drop):
            raise DataError.at(
                self.place,
                f"expected {count} columns, got {len(left)}"
                f"{f' ({listing(names)})' if self.has_header else ''}. The model takes {count} columns by "
                "position, so the file must hold them in order; leave out any others with --ignore",
            )
        if len(left) > count:
            self.data.note(f"{self.place}: ignored the last {len(left) - count} of {len(left)} columns")
        return left[:count]
