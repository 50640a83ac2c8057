"""Tables and constants to a C project: its sources, header, description and binding."""
