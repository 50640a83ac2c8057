"""What the build-time check costs, in CPU seconds.

python benchmarks/check_cost.py MODEL COMPILED
"""

import argparse
import time

from flatwood import checking
from flatwood.frontends import import_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("compiled")
    arguments = parser.parse_args()
    imported = import_model(arguments.model)
    started = time.process_time()
    expectation = checking.prepare(imported)
    prepared = time.process_time()
    report = checking.check(expectation, arguments.compiled)
    print(f"prepare {prepared - started:.2f} s, check {time.process_time() - prepared:.2f} s: {report}")


if __name__ == "__main__":
    main()
