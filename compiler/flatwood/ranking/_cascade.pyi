from flatwood.ir.arrays import Floats, Ints

# stop: (rows,) the chance that a row ends the reading, in ranked order, and rising within a tie.
# query_offsets: (queries + 1,). tie_sizes: (ties,). k: the last rank that counts. Returns (queries,).
def reciprocal_ranks(stop: Floats, query_offsets: Ints, tie_sizes: Ints, k: int) -> Floats: ...
