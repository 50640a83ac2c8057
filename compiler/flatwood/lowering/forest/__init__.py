"""Forests to the tables of the circuit, the walk and the sweep."""
