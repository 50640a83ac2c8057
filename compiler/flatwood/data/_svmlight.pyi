import numpy as np
from numpy.typing import NDArray

class LineError(Exception): ...

def parse(
    block: memoryview, max_feature: int
) -> tuple[
    tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int32]],  # CSR values, features and offsets
    NDArray[np.float64],  # each row's label, or NaN
    list[bytes],  # each row's query id, or b""
    NDArray[np.int64],  # each row's line, from 0
    int,  # the number of lines
]: ...
