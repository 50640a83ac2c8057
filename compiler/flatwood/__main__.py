"""Lets `python -m flatwood` run the command line."""

from flatwood.cli import main

main()
