import json
from functools import cache

import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform


@pytest.fixture(scope="session")
def read_table(reference):
    """Reads a reference table by file name, with its first column as the index."""
    return cache(lambda name: pd.read_csv(reference / "tables" / name, index_col=0))


@pytest.fixture(scope="session")
def read_r_result(reference):
    """Reads a result that R computed, by file name."""
    directory = reference / "tables" / "expected"
    return cache(
        lambda name: json.loads((directory / name).read_text()) if ".json" in name else pd.read_csv(directory / name)
    )


@pytest.fixture(scope="session")
def feature_tables(read_table):
    files = {"khan": "khan_train.csv.gz", "mixture": "mixture.csv", "vowel": "vowel_train.csv"}
    return {name: read_table(file).drop(columns="class") for name, file in files.items()}


@pytest.fixture(scope="session")
def distance_matrices(read_table, feature_tables):
    """Condensed distances by the dataset names in R's results."""
    return {
        "khan": pdist(feature_tables["khan"]),
        "khan_pearson": pdist(feature_tables["khan"], "correlation"),
        "mixture": pdist(feature_tables["mixture"]),
        "eurodist": squareform(read_table("eurodist.csv").to_numpy(float)),
        "ekman": squareform(1 - read_table("ekman_similarity.csv").to_numpy()),
        "lecture": squareform(read_table("lecture_distances.csv").to_numpy(float)),
    }
