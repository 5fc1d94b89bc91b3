import pytest
from pydantic import ValidationError

from medml.config.learn import Train


def test_model_entry_forms_are_parsed():
    entries = ["lda", {"knn": {"k": "1"}}, {"model": "lasso", "name": "sparse", "lambda": ["1e-3", "0.1"]}]
    train = Train(models=entries)
    assert {entry.name: entry.grid for entry in train.models} == {
        "lda": {},
        "knn": {"k": [1]},
        "sparse": {"lambda": [0.001, 0.1]},
    }
    assert Train.model_validate(train.model_dump(mode="json")) == train


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ["laso"]}, "Did you mean 'lasso'"),
        ({"models": [{"knn": {"C": 1}}]}, "It takes k, metric"),
        ({"models": ["knn", {"knn": {"k": 1}}]}, "Give one a `name`"),
        ({"models": [{"knn": {"name": "best"}}]}, "is taken"),
        ({"models": []}, "at least one"),
        ({"models": ["lda"], "task": "regression"}, "only classify"),
        ({"models": [{"knn": {"compare_only": True}}]}, "none can be selected"),
        ({"models": [{"logistic": {"penalty": "none", "lambda": 1}}]}, "takes no lambda"),
        ({"threshold": 90}, "less than 1"),
        ({"threshold": {"sensitivity": 0.9, "specificity": 0.9}}, "at most 1 item"),
    ],
)
def test_invalid_train_settings_raise(settings, message):
    with pytest.raises(ValidationError, match=message):
        Train(**settings)
