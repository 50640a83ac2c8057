"""LightGBM on California housing, with a native category column, scored from a CSV file.

python examples/california_housing.py housing.csv
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

table = Path(sys.argv[1]).absolute()
houses = pd.read_csv(table, dtype={"ocean_proximity": "category"}, float_precision="round_trip")
prices = houses.pop("median_house_value")
model = LGBMRegressor(verbose=-1).fit(houses, prices)

with tempfile.TemporaryDirectory() as folder:

    def flatwood(*arguments):
        """Run a command in the folder, and return what it prints."""
        command = [sys.executable, "-m", "flatwood", *arguments]
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    model.booster_.save_model(Path(folder, "model.txt"))
    print(flatwood("compile", "model.txt", "-o", "prices.so"))
    print(flatwood("inspect", "prices.so"))
    # The file still has its price column, which the model does not ask for.
    scores = np.array(flatwood("predict", "prices.so", table).split(), float)

np.testing.assert_array_equal(scores, model.predict(houses))
print(f"equal on {len(houses):,} rows")
