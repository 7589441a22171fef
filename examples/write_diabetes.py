"""Write the diabetes table of Efron and others (2004), which scikit-learn bundles, as CSV."""

import sys
from pathlib import Path

import polars as pl
from sklearn.datasets import load_diabetes

path = Path(sys.argv[1] if len(sys.argv) > 1 else "diabetes.csv")
path.parent.mkdir(parents=True, exist_ok=True)
diabetes = load_diabetes(scaled=False)
table = pl.DataFrame(diabetes.data, schema=diabetes.feature_names)
table.with_columns(progression=diabetes.target).write_csv(path)
