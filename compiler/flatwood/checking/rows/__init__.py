"""Where to look: the rows on which a compiled file is checked."""
