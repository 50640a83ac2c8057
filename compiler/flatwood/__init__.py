"""Compiles trained forests and linear models to one fast, importable file."""
