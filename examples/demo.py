"""Trains a forest on scikit-learn's handwritten digits, compiles it, imports it, and compares the two."""

import importlib
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split


def microseconds_per_call(predict, batches):
    """The mean time of one pass over the batches."""
    start = time.perf_counter()
    for batch in batches:
        predict(batch)
    return 1e6 * (time.perf_counter() - start) / len(batches)


def main(folder):
    """Build in `folder`, and print the comparison."""
    X_train, X, y_train, y = train_test_split(*load_digits(return_X_y=True), test_size=0.5, random_state=0)
    model = RandomForestClassifier(200, random_state=0).fit(X_train, y_train)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))

    print("$ compile model.pkl -o digits.so", flush=True)
    command = [sys.executable, "-m", "flatwood", "compile", "model.pkl", "-o", "digits.so"]
    subprocess.run(command, cwd=folder, check=True)
    sys.path.insert(0, str(folder))
    digits = importlib.import_module("digits")

    np.testing.assert_array_equal(digits.predict_proba(X), model.predict_proba(X))
    accuracy = (digits.predict(X) == y).mean()
    print(
        f"\nAll probabilities of {len(X)} held-out digits are equal, bit for bit. Accuracy: {accuracy:.1%}.\n"
    )

    print(f"{'rows a call':>11} {'scikit-learn':>15} {'flatwood':>12}")
    for size in 1, 100, len(X):
        batches = [X[start : start + size] for start in range(0, len(X) - size + 1, size)][:30]
        before, after = (
            min(microseconds_per_call(m.predict_proba, batches) for _ in range(3)) for m in (model, digits)
        )
        print(f"{size:11} {before:12,.0f} us {after:9,.1f} us {before / after:8,.0f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
