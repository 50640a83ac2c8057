"""Trains a title classifier on a taxonomy, compiles it, and files some titles.

    python examples/file_titles.py products.csv "Organic Baby Spinach" "Dark Roast Coffee Beans"

Each line of the file holds an id, a title, its category and that category's parent, as in Instacart's
products.csv without its header.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import flatwood
from flatwood.catalog import TaxonomyClassifier

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("products", type=Path)
parser.add_argument("titles", nargs="+")
options = parser.parse_args()
with options.products.open(encoding="utf-8-sig", newline="") as file:
    _, titles, categories, parents = zip(*csv.reader(file), strict=True)

taxonomy = dict(zip(categories, parents, strict=True))
model = make_pipeline(TfidfVectorizer(), TaxonomyClassifier(taxonomy)).fit(titles, categories)
with tempfile.TemporaryDirectory() as build:
    filer = flatwood.compile(model, Path(build, "filer.so"))

for title in options.titles:
    best = filer.predict_one(title)
    others, _ = filer.top_k([title], k=2, allowed=~np.isin(filer.classes_, [best]))
    print(f"{title}: {best}; if that is closed, {' or '.join(others[0])}")
