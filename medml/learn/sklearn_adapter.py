"""Any scikit-learn classifier as a model of the nested cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from medml.learn.estimator import Estimator, TrainingData
from medml.learn.predictors import Predictor, set_argmax


@dataclass(frozen=True)
class SklearnPredictor(Predictor):
    classifier: Any

    @classmethod
    def score_path(cls, path: Sequence[Self], X: np.ndarray) -> np.ndarray:
        return np.array([set_argmax(fit.compute_scores(X), fit.classifier.predict(X)) for fit in path])

    def compute_scores(self, X: np.ndarray) -> np.ndarray:
        """Return finite scores for calibration: decision values, else log-probabilities, else class indicators."""
        if hasattr(self.classifier, "decision_function"):
            scores = np.nan_to_num(self.classifier.decision_function(X).astype(float), posinf=1e3, neginf=-1e3)
            return np.outer(scores, [-0.5, 0.5]) if scores.ndim == 1 else scores
        if hasattr(self.classifier, "predict_proba"):
            return np.log(self.classifier.predict_proba(X).astype(float) + 1e-3)
        return np.eye(len(self.classifier.classes_))[self.classifier.predict(X)]


class SklearnAdapter(Estimator):
    """Fits a clone of `classifier` for each dictionary of parameters on the path."""

    classifier: Any
    seed: int

    def fit_path(self, data: TrainingData, values: list[dict[str, Any]]) -> list[SklearnPredictor]:
        return [SklearnPredictor(self._clone_classifier(params).fit(data.X, data.Y.argmax(1))) for params in values]

    def _clone_classifier(self, params: dict[str, Any]) -> Any:
        classifier = clone(self.classifier).set_params(**clone(params, safe=False))
        for key, value in classifier.get_params().items():
            if key.endswith("random_state") and value is None:
                classifier.set_params(**{key: self.seed})
            elif key.endswith("decision_function_shape"):  # Calibration requires one score per class.
                classifier.set_params(**{key: "ovr"})
        return classifier
