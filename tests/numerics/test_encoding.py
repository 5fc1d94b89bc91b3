import numpy as np
import pandas as pd
import pytest
from scipy import stats

from medml.errors import MedmlError
from medml.numerics.encoding import Encoder

TABLE = pd.DataFrame(np.random.default_rng(0).gamma(2, size=(20, 3)), columns=list("abc"))


def test_scaling_equals_scipy():
    np.testing.assert_allclose(Encoder.fit(TABLE).transform(TABLE), stats.zscore(TABLE, ddof=1))
    robust = (TABLE - TABLE.median()) / stats.median_abs_deviation(TABLE, scale="normal")
    np.testing.assert_allclose(Encoder.fit(TABLE, "robust").transform(TABLE), robust, atol=1e-12)


def test_transform_applies_fitted_medians_and_levels_to_new_rows():
    table = pd.DataFrame({"kind": pd.Categorical(["x", "y", "y", None]), "size": [1, 2, np.inf, 10], "empty": np.nan})
    encoder = Encoder.fit(table, "none")
    new_rows = pd.DataFrame({"size": [np.nan, 7], "empty": [np.nan, 1], "kind": pd.Categorical([None, "z"])})
    assert encoder.columns == ["size", "empty", "kind=x", "kind=y"]
    assert encoder.transform(new_rows).tolist() == [[2, 0, 0, 1], [7, 1, 0, 0]]


def test_constant_column_is_scaled_to_zero():
    encoder = Encoder.fit(TABLE.assign(c=0.1))
    assert (encoder.transform(TABLE)[:, 2] == 0).all()


def test_text_in_a_numeric_feature_raises_with_its_name():
    with pytest.raises(MedmlError, match="text here: b"):
        Encoder.fit(TABLE).transform(TABLE.assign(b="high"))
