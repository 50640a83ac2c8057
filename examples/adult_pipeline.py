"""A pipeline on the Adult census table, strings and gaps included, served without scikit-learn.

python examples/adult_pipeline.py adult_train.csv adult_test.csv
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import flatwood

train, test = (pd.read_csv(path) for path in sys.argv[1:3])
y_train, y_test = train.pop("income"), test.pop("income")
columns = make_column_transformer(
    (StandardScaler(), make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
)
model = make_pipeline(columns, RandomForestClassifier(50, max_depth=12, random_state=0)).fit(train, y_train)

with tempfile.TemporaryDirectory() as folder:
    income = flatwood.compile(model, Path(folder, "income.so"))

# Columns are matched by name, so their order does not matter.
np.testing.assert_array_equal(income.predict_proba(test[test.columns[::-1]]), model.predict_proba(test))
print(f"equal on {len(test):,} rows; accuracy {(income.predict(test) == y_test).mean():.1%}")

person = test.iloc[0].to_dict()
print("one person:", income.predict_one(person), income.predict_proba_one(person))

# A stray space makes a category unknown, in scikit-learn too. `audit` shows it.
print("audit:", income.audit(test.head(100).assign(sex="Male "))["sex"])
