"""Trades a stated, measured amount of a model's quality for a much cheaper model.

`workflow.shrink` reads the files and calls `search`. That tries candidates from `students` and `fewer_trees`
against the `teacher`, measures them by `quality`, and chooses among them in its `report`.
"""
