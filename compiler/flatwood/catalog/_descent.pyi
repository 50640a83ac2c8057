from flatwood.ir.arrays import Floats, Ints

def sweep(
    starts: Ints,
    columns: Ints,
    values: Floats,
    labels: Ints,
    order: Ints,
    C: float,
    tolerance: float,
    weights: Floats,
    duals: Floats,
) -> bool:
    """Visits the CSR rows in `order`, and returns whether it met a slope above `tolerance`.

    weights: (features + 1, classes), the intercepts last. duals: (rows, classes). Both are updated.
    """
