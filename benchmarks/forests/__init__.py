"""Forests against their peers: `prepare` trains and compiles, `compare` times, `page` writes the figures."""
