"""Follows a column of texts through the steps that fill, clean or join it, on its way to a vectorizer.

Those steps cannot know what will read their results, so they work as if on categories, and also note here
what they did. A vectorizer then reads the input columns themselves, and does the same.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.conversion.texts import Text
from flatwood.frontends.matrix import Matrix
from flatwood.ir import Model
from flatwood.ir.blocks import Block
from flatwood.ir.steps import Apply, Require
from flatwood.ir.text import Vectorizer, all_characters
from flatwood.passes.drop_unused import steps_needed

AnyMatrix = TypeVar("AnyMatrix", bound=Matrix)

_STRIPS = frozenset({"strip", "lstrip", "rstrip"})


def text_in(X: Matrix, position: int = 0) -> Text | None:
    """Return how a column is made of the input's texts, if it can be one at all."""
    slot = int(X.slots[position])
    return Text((slot,), (None,)) if slot == X.origins[position] else X.categories.made_texts.get(slot)


def note_filled(X: Matrix, results: Sequence[int], fills: Sequence[Any]) -> None:
    """Note that the results have a fill for each missing value. One that cannot be followed stays refused."""
    for position, (slot, fill) in enumerate(zip(results, fills, strict=True)):
        if isinstance(fill, str) and (text := text_in(X, position)):
            is_clean = text.methods <= {"str"} or fill == fill.lower().strip()  # a vectorizer cleans it too
            is_open = text.fills == (None,) and is_clean and not text.is_joined
            X.categories.made_texts[slot] = replace(text, fills=(str(fill),)) if is_open else text


def note_cleaned(X: Matrix, results: Sequence[int], method: str, arguments: Sequence[Any]) -> None:
    """Note that the results have been through one of `flatwood_runtime.spellings.METHODS`."""
    given = [repr(each) for each in arguments if each is not None]
    name = f"{method}({', '.join(given)})" if given else method
    for position, slot in enumerate(results):
        if text := text_in(X, position):
            X.categories.made_texts[slot] = replace(text, methods=text.methods | {name})


def concatenate(first: AnyMatrix | str, second: AnyMatrix | str) -> AnyMatrix | None:
    """Return one column that only a vectorizer can read, or None if either is no text of the input."""
    one, other = (
        Text((), (), (each,)) if isinstance(each, str) else text_in(each) for each in (first, second)
    )
    if not (one and other):
        return None
    columns = [each for each in (first, second) if not isinstance(each, str)]
    # Its slot is missing where a part is, and tells nothing else.
    slots = columns[0].builder.reduce("sum", np.concatenate([column.slots for column in columns]))
    columns[0].categories.made_texts[int(slots[0])] = one + other
    columns[0].categories.pass_codes(slots, columns[0].slots)
    return columns[0].with_values(slots, ColumnType(None))


def reading(text: Text, vectorizer: Vectorizer) -> Vectorizer:
    """Return a vectorizer that finds, in the input's texts, the terms that this one finds in `text`."""
    words, inner = vectorizer.words, text.glue[1:-1]
    harmless, in_parts = {"str", "lower"}, {"str"}
    if vectorizer.folding.lowercase and all(" " in each for each in inner):
        in_parts.add("lower")
    if (text.methods | text.part_methods) & _STRIPS and vectorizer.unit != "char":
        spaces = "".join(re.findall(r"\s", all_characters()))
        harmless |= set() if words and re.search(words.letter, spaces) else _STRIPS
    if all(inner) and not "".join(text.glue).strip():
        in_parts |= harmless & _STRIPS
    if others := sorted((text.methods - harmless) | (text.part_methods - in_parts)):
        raise UnsupportedModelError(
            f"the vectorizer's texts have been through `{others[0]}`, which is not supported here; "
            "prepare the texts before you score them"
        )
    folding = replace(vectorizer.folding, lowercase=vectorizer.folding.lowercase or "lower" in text.methods)
    is_lowered = "lower" in text.methods | text.part_methods
    return replace(vectorizer, folding=folding, glue=text.glue, refuses_special_case=is_lowered)


def refuse_other_readers(model: Model) -> None:
    """Refuse a model in which anything but a vectorizer depends on a text, whose slot only numbers it."""
    width, texts = model.schema.n_inputs, model.schema.texts
    # A text's number passes any check of the input itself.
    steps = [step for step in model.columns if not (isinstance(step, Require) and step.reads.max() < width)]
    needed = steps_needed(steps, model.features, model.n_slots)
    others = [step for step in needed if not (isinstance(step, Block) and step.vectorizer)]
    for column in texts:
        depends = np.arange(model.n_slots) == column
        for step in others:
            depends[step.results] = depends[step.reads].any()
        # Without a look-up, a check can only ask whether the text is missing, as the vectorizer does too.
        reads = [step.reads for step in others if not isinstance(step, Apply | Require)]
        if depends[np.concatenate([model.features, *reads])].any():
            raise UnsupportedModelError(
                f"column {model.schema.name_of(column) or column!r} is read by a vectorizer, and also as a "
                "number or a category; give each part its own copy of the column"
            )
