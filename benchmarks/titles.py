"""Accuracy and speed of title classifiers.

python benchmarks/titles.py instacart [FOLDER]     FOLDER holds products.csv; default: under FLATWOOD_DATA
python benchmarks/titles.py share [FOLDER]         the first stage's weight, validated on the training titles
python benchmarks/titles.py generated [--scale 1]  20,000 categories, a million words, two million titles
"""

import argparse
import csv
import importlib
import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from timing import measure

from flatwood.catalog import TaxonomyClassifier
from flatwood.catalog.taxonomy import GROUP_SHARE
from flatwood.driver import BuildOptions, build

Titles = tuple[list[str], Any]


def instacart(folder: Path, fold: int = 0) -> tuple[Titles, Titles, dict[Any, Any]]:
    """Titles to train and to test on, with their aisles, and each aisle's department.

    Fold 0 is the test set. Folds 1 to 4 are for validation, and then the test set is left out.
    """
    with (folder / "products.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.reader(file) if not fold or int(row[0]) % 5]
    parts = [[row for row in rows if (int(row[0]) % 5 == fold) == is_test] for is_test in (False, True)]
    train, test = (([row[1] for row in part], np.array([row[2] for row in part])) for part in parts)
    return train, test, {row[2]: row[3] for row in rows}


def generated(scale: float) -> tuple[Titles, Titles, dict[Any, Any]]:
    """Category sizes fall as 1 / rank. A title has 8 words: 2 of its category, 1 of a sibling, 2 of its
    department, 2 of everyone and 1 rare one, such as a part number."""
    n_categories, n_titles, rng = int(20_000 * scale), int(2_000_000 * scale), np.random.default_rng(0)
    shares = rng.permutation(1 / (np.arange(n_categories) + 10))
    labels = rng.choice(n_categories, n_titles + 20_000, p=shares / shares.sum())

    def words(kind: str, owners: Any, count: int, skew: int = 3) -> list[str]:
        numbers = owners * count + (rng.random(len(labels)) ** skew * count).astype(int)
        return [f"{kind}{number:x}" for number in numbers.tolist()]

    siblings = labels // 20 * 20 + rng.integers(20, size=len(labels))
    columns = [words("c", owners, 20) for owners in (labels, labels, siblings)]
    columns += [words("d", labels // 100, 200) for _ in range(2)] + [words("e", 0, 20_000) for _ in range(2)]
    titles = list(map(" ".join, zip(*columns, words("r", 0, int(700_000 * scale), skew=1), strict=True)))
    taxonomy = {category: (category // 100, category // 20) for category in range(n_categories)}
    return (titles[:n_titles], labels[:n_titles]), (titles[n_titles:], labels[n_titles:]), taxonomy


def compare_shares(folder: Path) -> None:
    shares, accuracies = np.arange(9) / 8, {"given": [], "learned": []}
    for fold in range(1, 5):
        train, valid, taxonomy = instacart(folder, fold)
        for groups, results in accuracies.items():
            classifier = TaxonomyClassifier(taxonomy if groups == "given" else None)
            X = make_pipeline(TfidfVectorizer(), classifier).fit(*train)[0].transform(valid[0])
            weights, intercept = classifier.group_coef_, classifier.group_intercept_
            for factor in np.maximum(shares, 1e-6) / GROUP_SHARE:  # at 0, the first stage would tie
                classifier.group_coef_, classifier.group_intercept_ = weights * factor, intercept * factor
                results.append(classifier.score(X, valid[1]))
    print("share  ", *(f"{share:6.3f}" for share in shares))
    for groups, results in accuracies.items():
        print(f"{groups:7}", *(f"{mean:6.2%}" for mean in np.reshape(results, (4, -1)).mean(axis=0)))


def prepare(name: str, classifier: Any, train: Titles, test: Titles, folder: Path) -> tuple[Any, Any]:
    """The fitted pipeline and its imported file."""
    started = time.perf_counter()
    model = make_pipeline(TfidfVectorizer(), classifier).fit(*train)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: trained in {time.perf_counter() - started:.1f} s, {gigabytes:.1f} GB at most", flush=True)
    print(build(model, folder / f"{name}.so", BuildOptions()), flush=True)
    importlib.invalidate_caches()
    compiled, (titles, labels) = importlib.import_module(name), test
    print(f"accuracy {np.mean(compiled.predict(titles) == labels):.2%} of {len(compiled.classes_):,} classes")
    return model, compiled


def compare_speeds(compiled: dict[str, Any], flat: Any, titles: list[str]) -> None:
    """flat: scikit-learn's own model, if there is one."""
    one = measure({name: each.predict_one for name, each in compiled.items()}, titles)
    batch = measure({name: each.predict for name, each in compiled.items()}, [titles])
    if flat:
        # Apart, since `measure` gives a slow contender only one round.
        one |= measure({"scikit-learn": lambda title: flat.predict([title])}, titles)
        batch |= measure({"scikit-learn": flat.predict}, [titles])
    for name, time_of_batch in batch.items():
        ratio = f", {batch['scikit-learn'] / time_of_batch:.1f}x scikit-learn" if flat else ""
        print(
            f"{name:15} one title {one[name]:7.2f} us; in a batch {time_of_batch / len(titles):.2f} us{ratio}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", choices=["instacart", "share", "generated"])
    default = Path(os.environ.get("FLATWOOD_DATA", "."), "text", "instacart_products")
    parser.add_argument("folder", type=Path, nargs="?", default=default)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.data == "share":
        compare_shares(options.folder)
        return
    is_real = options.data == "instacart"
    train, test, taxonomy = instacart(options.folder) if is_real else generated(options.scale)
    classifiers = {"two_stages": TaxonomyClassifier(taxonomy, n_jobs=options.jobs)}
    if is_real:
        classifiers |= {"learned_groups": TaxonomyClassifier(), "flat": LinearSVC(C=0.5)}
    with tempfile.TemporaryDirectory() as folder:
        sys.path.insert(0, folder)
        built = {name: prepare(name, each, train, test, Path(folder)) for name, each in classifiers.items()}
        compare_speeds({name: pair[1] for name, pair in built.items()}, built.get("flat", [None])[0], test[0])


if __name__ == "__main__":
    main()
