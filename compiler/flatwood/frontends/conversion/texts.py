"""How a column is made of the input's texts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Text:
    """What a vectorizer must do to some input columns, to see the texts that earlier steps made of them.

    fills: for each column, what stands for a missing text, or None to refuse one.
    glue: what stands before, between and after the columns' texts.
    methods, part_methods: those of `str` that the whole has been through, and that only some part has.
    """

    columns: tuple[int, ...]
    fills: tuple[str | None, ...]
    glue: tuple[str, ...] = ("", "")
    methods: frozenset[str] = frozenset()
    part_methods: frozenset[str] = frozenset()

    @property
    def is_joined(self) -> bool:
        """Whether it is more than one column's text, and so has no code as a category."""
        return self.glue != ("", "")

    def __add__(self, other: "Text") -> "Text":
        glue = *self.glue[:-1], self.glue[-1] + other.glue[0], *other.glue[1:]
        methods = self.methods | self.part_methods | other.methods | other.part_methods
        return Text(self.columns + other.columns, self.fills + other.fills, glue, part_methods=methods)
