"""Training, cross-validation and prediction."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from medml.config.base import InputPath, Section, UniqueList, as_list
from medml.errors import suggest_closest_name

# The registry: each model's file in medml/learn/models/, and the keys of its grid.
MODELS = {
    "lasso": ["lambda"],
    "least_squares": ["degree"],
    "ridge": ["lambda"],
    "lda": ["shrinkage"],
    "logistic": ["lambda", "penalty"],
    "svm_linear": ["C"],
    "knn": ["k", "metric"],
    "svm_rbf": ["C", "gamma", "basis"],
    "svm_poly": ["C", "gamma", "degree"],
    "kernel_least_squares": ["lambda", "kernel", "gamma", "degree"],
    "forest": ["min_leaf", "trees"],
    "ensemble": ["lambda"],
}
DEFAULT_MODELS = ["lasso", "least_squares", "ridge", "lda", "logistic", "svm_linear", "knn", "svm_rbf"]
# With these, no default model that can be saved holds a training sample.
DEFAULT_OPTIONS: dict[str, dict[str, Any]] = {"knn": {"compare_only": True}, "svm_rbf": {"basis": "centers"}}
DEFAULT_ENTRIES = [{name: DEFAULT_OPTIONS[name]} if name in DEFAULT_OPTIONS else name for name in DEFAULT_MODELS]
CLASSIFICATION_ONLY_MODELS = ["lda", "logistic"]

Positive = Annotated[float, Field(gt=0)]
Probability = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Target = Annotated[dict[Literal["sensitivity", "specificity"], Rate], Field(min_length=1, max_length=1)]


class Model(Section):
    """An entry of `train.models`: `knn`, or with its grid, `{knn: {k: [1, 5]}}` or `{model: knn, k: [1, 5]}`."""

    model_config = Section.model_config | {"serialize_by_alias": True}

    model: str = Field(description=f"One of {', '.join(MODELS)}.")
    name: str = Field(pattern=r"^[a-z0-9_]{1,40}$", description="Its name in the results. Default: the model's.")
    lam: UniqueList[Positive] = Field([], alias="lambda", description="Penalties to try, on glmnet's scale.")
    penalty: Literal["l2", "l1", "none"] | None = Field(
        None, description="logistic: `l2` (default), `l1`, or `none`, which gives odds ratios."
    )
    shrinkage: UniqueList[Annotated[float, Field(ge=0, le=1)]] = Field([], description="lda: 0 is none, 1 is diagonal.")
    k: UniqueList[Annotated[int, Field(ge=1)]] = Field([], description="knn: numbers of neighbours to try.")
    metric: Literal["euclidean", "cosine", "pearson"] | None = Field(None, description="knn: the distance.")
    C: UniqueList[Annotated[float, Field(gt=0, le=1e6)]] = Field([], description="SVMs: costs to try.")
    kernel: Literal["rbf", "poly", "linear"] | None = Field(None, description="kernel_least_squares: the kernel.")
    gamma: UniqueList[Positive] = Field([], description="Kernels: exp(-gamma |x - y|²), or (gamma x·y + 1)^degree.")
    degree: UniqueList[Annotated[int, Field(ge=1, le=10)]] = Field([], description="Polynomial degrees to try.")
    basis: Literal["samples", "centers"] | None = Field(
        None, description="svm_rbf: store support vectors (default), or only `centers` of 3 or more samples."
    )
    min_leaf: UniqueList[Annotated[int, Field(ge=1)]] = Field([], description="forest: minimum leaf sizes to try.")
    trees: UniqueList[Annotated[int, Field(ge=1, le=10_000)]] = Field([], description="forest: the number of trees.")
    compare_only: bool = Field(False, description="Score this model, but never select or save it.")

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, entry: Any) -> Any:
        if isinstance(entry, str):
            entry = {"model": entry}
        if not isinstance(entry, dict):
            return entry
        if len(entry) == 1 and isinstance(grid := next(iter(entry.values())), dict):
            entry = {"model": next(iter(entry)), **grid}
        model = entry.get("model", entry.get("name"))
        if model is None:
            raise ValueError("name the model, as in `knn` or `{knn: {k: [1, 5]}}`")
        if str(model) not in MODELS:
            raise ValueError(f"unknown model '{model}'. {suggest_closest_name(str(model), MODELS)}")
        if model == "logistic" and as_list(entry.get("lambda")) in ([0], ["0"], ["0.0"]):
            entry = entry | {"lambda": [], "penalty": "none"}
        return {"model": model, "name": model} | entry

    @model_validator(mode="after")
    def _validate_grid(self) -> Self:
        if unknown := [key for key in self.grid if key not in MODELS[self.model]]:
            raise ValueError(f"{self.model} has no key '{unknown[0]}'. It takes {', '.join(MODELS[self.model])}")
        if self.penalty == "none" and self.lam:
            raise ValueError("logistic with `penalty: none` takes no lambda")
        if self.name in ("best", "baseline"):
            raise ValueError(f"the name '{self.name}' is taken by medml; choose another")
        return self

    @property
    def grid(self) -> dict[str, Any]:
        """The hyperparameters that the config sets."""
        values = self.model_dump(exclude={"model", "name", "compare_only"})
        return {key: value for key, value in values.items() if value}


def _validate_model_names(models: list[Model]) -> list[Model]:
    names = [model.name for model in models]
    if not names:
        raise ValueError("list at least one model")
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two entries are named '{duplicates[0]}'. Give one a `name`")
    return models


class Train(Section):
    task: Literal["classification", "regression"] = Field("classification", description="The prediction task.")
    models: Annotated[UniqueList[Model], AfterValidator(_validate_model_names)] = Field(
        DEFAULT_ENTRIES,
        validate_default=True,
        description="The models to compare, each a name or a name with its grid. A tie goes to the earlier one. "
        "An image study's default starts with `ensemble`. Regression excludes lda and logistic.",
    )
    features: UniqueList[str] | None = Field(None, description="The features to train on. Default: all.")
    select: int | None = Field(None, ge=1, description="Keep this many features, chosen inside each fold by F-test.")
    scale: Literal["auto", "zscore", "robust", "none"] = Field(
        "auto",
        description="How features are scaled in each fold. `auto` is `zscore`, but `none` for wells and treatments, "
        "which are normalised already.",
    )
    weights: Literal["balanced", "none"] = Field(
        "balanced", description="`balanced`: every class has the same total weight. `none`: every sample has weight 1."
    )
    positive_class: str | None = Field(
        None,
        coerce_numbers_to_str=True,
        description="Of two classes, the one that sensitivity and odds ratios refer to. Default: the second in sorted "
        "order, unless it is named like `control` or `healthy`.",
    )
    threshold: Probability | Target | None = Field(
        None,
        description="Predict the positive class from this probability; or `{sensitivity: 0.9}` or `{specificity: 0.9}` "
        "to choose the probability inside the folds. Default: the class with the higher score.",
    )
    exclude: UniqueList[str] = Field([], description="Classes to exclude.")
    label: str | None = Field(None, description="Take labels from this column of the plate map.")
    unit: Literal["sample", "well", "treatment"] = Field("sample", description="The aggregation level.")

    @model_validator(mode="after")
    def _validate_task(self) -> Self:
        if not self.applicable_models:
            raise ValueError(f"{' and '.join(CLASSIFICATION_ONLY_MODELS)} only classify. Add a regression model")
        if all(entry.compare_only for entry in self.applicable_models):
            raise ValueError("every model has `compare_only`, so none can be selected")
        return self

    @property
    def applicable_models(self) -> list[Model]:
        """The models that support `task`."""
        excluded = CLASSIFICATION_ONLY_MODELS if self.task == "regression" else []
        return [entry for entry in self.models if entry.model not in excluded]


class Cv(Section):
    folds: Annotated[int, Field(ge=2)] | Literal["leave_one_out"] = Field(
        5, description="The number of folds, or `leave_one_out` for a fold per group."
    )
    group: str = Field("auto", description="The groups that must not span folds: `auto`, `none` or a column.")
    split: str | None = Field(None, description="A column that gives each sample's fold, or train and test.")
    repeats: int = Field(1, ge=1, le=100, description="Repeat the cross-validation with this many shuffles.")
    permutations: int = Field(0, ge=0, le=10_000, description="The number of label permutations for a null score.")
    boundary: Annotated[list[str], Field(min_length=1, max_length=2)] | None = Field(
        None, description="One or two features in which to draw decision boundaries. Default: the most discriminative."
    )


class Predict(Section):
    model: InputPath | None = Field(None, description="Predict with this saved model, and skip training.")
