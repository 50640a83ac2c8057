from flatwood.ir.arrays import Floats, Ints

def sweep(
    starts: Ints,
    columns: Ints,
    values: Floats,
    labels: Ints,
    order: Ints,
    C: float,
    weights: Floats,
    duals: Floats,
) -> float:
    """Visits the CSR rows in `order`, and returns the steepest slope that it met.

    weights: (features + 1, classes), the intercepts last. duals: (rows, classes). Both are updated.
    """
