"""Trains a recommender, compiles it, and recommends items to a user whom it has never seen.

    python examples/recommend.py ratings.csv 1 260 1196

The file has a header, and its first two columns are whole-number ids of a user and an item, as in
MovieLens. The other arguments are the new user's items.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

import flatwood
from flatwood.catalog import SVDRecommender

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("ratings", type=Path)
parser.add_argument("history", type=int, nargs="*")
options = parser.parse_args()
pairs = np.loadtxt(options.ratings, np.int64, delimiter=",", skiprows=1, usecols=(0, 1))
(_, user), (ids, item) = (np.unique(column, return_inverse=True) for column in pairs.T)
if unknown := set(options.history) - set(ids.tolist()):
    parser.error(f"nobody has rated item {min(unknown)}")

model = SVDRecommender().fit(csr_array((np.ones(len(pairs)), (user, item))), items=ids)
with tempfile.TemporaryDirectory() as build:
    recommender = flatwood.compile(model, Path(build, "recommender.so"))

history = csr_array(np.isin(recommender.classes_, options.history)[None])
items, scores = recommender.top_k(history, k=5)
for best, score in zip(items[0], scores[0], strict=True):
    print(f"{best}\t{score:.3f}")
