"""The quick looks at a block's bytes agree with plain searches of its text."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from flatwood.data.tables.csv_lines import Lines, count_lines

CELL = r'(?:"(?:[^"]|"")*"|[^",\r\n]*)'


@settings(max_examples=300)
@given(st.text('",\r\né', max_size=9), st.sampled_from("\r\n"))
def test_line_ends_and_quotes_are_found(start, end):
    lines = Lines("rows.csv", 1, text := start + end)
    assert len(lines.ends) == count_lines(text)
    assert lines.start_with_any(',"') == bool(re.search(r'(?:^|[\r\n])[,"]', text))
    assert lines.is_plainly_quoted(",") == bool(re.fullmatch(rf"(?:{CELL}[,\r\n])*", text))
