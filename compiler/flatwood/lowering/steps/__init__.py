"""The steps before and after the scorers, to C functions and look-up tables."""
