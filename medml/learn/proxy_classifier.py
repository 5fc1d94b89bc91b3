"""A fast, untuned classifier for active learning."""

from collections.abc import Callable, Sequence

import pandas as pd

from medml.numerics.encoding import Encoder
lazy from medml.learn.models.logistic import Logistic

type Classifier = Callable[[pd.DataFrame], pd.DataFrame]  # maps features to a column of probabilities per class


def fit_proxy_classifier(features: pd.DataFrame, labels: Sequence[str]) -> Classifier:
    """Fit a logistic regression with balanced class weights and a fixed penalty."""
    encoder = Encoder.fit(features)
    model = Logistic(lam=10 / len(features), tol=1e-3).fit(encoder.transform(features), labels)
    return lambda pool: pd.DataFrame(model.predict_proba(encoder.transform(pool)), pool.index, model.classes_)
