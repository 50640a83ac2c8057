"""Any spelling of a category that the model cleans gets that category's code, or is refused."""

import math
import re

import pytest

from flatwood.lowering.text.categories import lower_categories
from flatwood_runtime.categories import REFUSED
from flatwood_runtime.schema import Categories, Cleaning, Schema
from flatwood_runtime.spellings import CleaningEncoder

# "?" is known as it stands, and the towns once they are stripped and lower-cased.
TOWNS = Categories(
    "labelled", ("?", "?", "?", "oslo", "Bodø"), -1.0, cleanings=(Cleaning(1, "strip"), Cleaning(2, "lower"))
)
SIZES = Categories("labelled", ("3", "0.1"), -1.0, cleanings=(Cleaning(0, "str"),))


@pytest.mark.parametrize(
    ("known", "value", "code"),
    [
        *((TOWNS, *each) for each in [("?", 0), (" ?", 1), ("\tOSLO ", 3), ("Bodø", -1), (7, REFUSED)]),
        *((SIZES, *each) for each in [(3, 0), ("3", 0), (0.1, 1), (4, -1), (3.0, REFUSED)]),
        (SIZES, 0.10000000149011612, REFUSED),
    ],
)
def test_codes(known, value, code):
    encoder = CleaningEncoder(0, None, known, auditing=False)
    assert encoder[value] == encoder[value] == code
    assert math.isnan(encoder[None])


@pytest.mark.parametrize(
    ("method", "text", "by_arrow"),
    [("lower", "İzmir", "izmir"), ("upper", "Straße", "STRAẞE"), ("title", "ΦΩΣ", "Φωσ")],
)
def test_a_text_is_refused_if_its_category_depends_on_who_changes_its_case(method, text, by_arrow):
    for label, code in (by_arrow, REFUSED), (getattr(text, method)(), 0), (getattr("other", method)(), -1):
        known = Categories("labelled", (label,), -1.0, cleanings=(Cleaning(0, method),))
        encoder = CleaningEncoder(0, None, known, auditing=False)
        assert (encoder[text], encoder[label]) == (code, 0)


@pytest.mark.parametrize(
    ("pattern", "text", "code"),
    [
        *((*each, REFUSED) for each in [("izm", "İzmir"), ("İzm", "izmir"), ("ss", "Maß")]),
        *(("mir", "İzmir", 1), ("İzm", "İZMİR", 1), ("DØ", "Bodø", 1), ("izm", "İstanbul", 0)),
    ],
)
def test_a_text_is_refused_if_a_match_depends_on_who_looks_for_it(pattern, text, code):
    search = Cleaning(0, "test", (("search", pattern, re.IGNORECASE),))
    known = Categories("labelled", (0, 1), -1.0, cleanings=(search,))
    assert CleaningEncoder(0, None, known, auditing=False)[text] == code


def test_c_takes_only_the_texts_whose_codes_it_can_know():
    tables = lower_categories(Schema(1, categories={0: TOWNS}))
    assert tables.vocabulary_text.tobytes().rstrip(b"\0") == b"?oslo"
    assert tables.vocabulary_codes.tolist() == [0, 3]
    assert tables.vocabulary_unknown.tolist() == [REFUSED]
