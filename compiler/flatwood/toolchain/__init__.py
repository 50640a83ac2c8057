"""Platforms, C compilers, the build directory, running on a target, and publishing. It knows no models."""
