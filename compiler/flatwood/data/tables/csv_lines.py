"""A block of a CSV file's lines, with quick looks at its bytes that spare most blocks a slow search."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import Place

LF, CR, QUOTE = b'\n\r"'


@dataclass(frozen=True)
class Lines:
    """Whole lines of a file, the first of which has the number `first`."""

    file_name: str
    first: int
    text: str

    @cached_property
    def data(self) -> NDArray[np.uint8]:
        """The text as UTF-8."""
        return np.frombuffer(self.text.encode(), np.uint8)

    @cached_property
    def ends(self) -> NDArray[np.intp]:
        """The last byte of each line."""
        is_end = self.data == LF
        if "\r" in self.text:
            returns = np.flatnonzero(self.data == CR)
            is_end[returns] = self.data.take(returns + 1, mode="clip") != LF
        return np.flatnonzero(is_end)

    def place_at(self, offset: int) -> Place:
        """The line that holds this character of the text."""
        return Place(self.file_name, self.first + count_lines(self.text[:offset]))

    def after(self, offset: int) -> "Lines":
        """The lines from the one that starts at this character."""
        return Lines(self.file_name, self.first + count_lines(self.text[:offset]), self.text[offset:])

    def start_with_any(self, characters: str) -> bool:
        """Whether some line starts with one of these ASCII characters."""
        firsts = np.concatenate([self.data[:1], self.data[self.ends[:-1] + 1]])
        return bool(_are_among(firsts, characters).any())

    def is_plainly_quoted(self, delimiter: str) -> bool:
        """Whether every quote opens a cell, closes one, or is written twice inside one."""
        if '"' not in self.text:
            return True
        quotes = np.flatnonzero(self.data == QUOTE)
        # Before the first byte, a negative index finds the last line's end.
        beside = self.data[quotes[::2] - 1], self.data[quotes[1::2] + 1]
        return len(quotes) % 2 == 0 and bool(_are_among(np.concatenate(beside), f'{delimiter}"\r\n').all())


def count_lines(text: str) -> int:
    """The line ends in a text: LF, CRLF or CR."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _are_among(data: NDArray[np.uint8], characters: str) -> NDArray[np.bool_]:
    is_listed = np.zeros(256, bool)
    is_listed[list(characters.encode())] = True
    return is_listed.take(data)
