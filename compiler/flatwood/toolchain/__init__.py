"""Platforms, C compilers, the build directory, running on a target, and publishing."""
