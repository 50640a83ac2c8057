"""Names and values from users' files, as plain text that is safe to print."""

import re
from collections.abc import Iterable, Sequence

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from a model or a data file, with nothing left in it that a terminal would obey."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], n_text_columns: int = 1) -> str:
    """Aligned columns: the first `n_text_columns` to the left, and the rest to the right."""
    from rich.cells import cell_len

    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, column: int) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return cell + gap if column < n_text_columns else gap + cell

    return "\n".join("  ".join(map(padded, line, range(len(line)))).rstrip() for line in lines)
