"""A data file as one model's input. Whatever scores a file reads it here."""

from flatwood.data.rows.reader import RowReader, Rows

__all__ = ["RowReader", "Rows"]
