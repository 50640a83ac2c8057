"""How close a compiled file's answers must be."""
