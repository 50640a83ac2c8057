"""The C kernels, the public header, the Cython binding and the Jinja2 glue between them."""

from pathlib import Path

ROOT = Path(__file__).parent
