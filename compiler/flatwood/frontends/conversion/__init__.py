"""The state that the converters of one model share: the IR so far, and what they ask of the input."""

from typing import Any

from flatwood.frontends.conversion.categories import CategoryBuilder, Hashes
from flatwood.frontends.conversion.ranges import ValueRanges
from flatwood.frontends.conversion.schema import SchemaBuilder
from flatwood.ir import Builder, Schema


class Conversion:
    """One model on its way to the IR.

    data: the user's rows or their file, if any, for a converter that cannot read its model without them.
    hashed: as for `CategoryBuilder`.
    """

    def __init__(self, builder: Builder, data: Any = None, hashed: Hashes | None = None) -> None:
        self.builder, self.data = builder, data
        self.schema = SchemaBuilder(len(builder.inputs))
        self.categories = CategoryBuilder(self.schema, hashed or {})
        self.ranges = ValueRanges(builder)

    def finish_schema(self) -> Schema:
        """Return the input that suits every part of the model."""
        return self.schema.finish(self.categories.finish())
