"""How close a compiled file's answers must be to the source's.

They are equal, unless the source disagrees with itself. `bounds` states by how much for each kind of step,
`intervals` carries that to the answers, `branches` through trees, and `answers` judges by the result.
"""
