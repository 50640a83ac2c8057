import pytest

from flatwood.shrinking import search, students


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(search, "SHAPES", [students.Shape(3, 0.4)])
    monkeypatch.setattr(students, "STAGES", (4, 16))
    monkeypatch.setattr(students, "ROUNDS", (2, 4, 16))
