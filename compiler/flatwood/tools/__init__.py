"""What is done with a compiled file besides building it: `inspect`, `predict` and `bench`."""
