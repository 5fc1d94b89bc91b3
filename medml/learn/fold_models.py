"""Out-of-fold predictions for the training samples and their groups, where the final model is optimistically biased."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medml.learn.experiment import Experiment
from medml.learn.grid import ParameterGrid
from medml.learn.novelty import Drift
from medml.learn.saved_model import FittedPipeline, SavedModel

MAX_FOLD_MODELS = 10
_FOLD_COLUMN = "medml fold"


@dataclass(frozen=True)
class FoldModels:
    """A pipeline per fold, fitted without that fold."""

    pipelines: list[FittedPipeline]
    lookup_tables: list[dict[str, list]]  # metadata columns, then the fold that holds out those values

    @classmethod
    def from_folds(
        cls, pipelines: list[FittedPipeline], metadata: pd.DataFrame, folds: np.ndarray, group_columns: list[str]
    ) -> FoldModels:
        """Index the folds by id, and by each well, group or image that lies in a single fold."""
        lookup_tables = []
        for columns in (["id"], ["plate", "well"], group_columns, ["image"]):
            if columns and set(columns) <= set(metadata.columns):
                table = metadata[columns].astype(str).assign(**{_FOLD_COLUMN: folds})[folds >= 0]
                table = table[table[columns[-1]] != ""].drop_duplicates().drop_duplicates(columns, keep=False)
                lookup_tables.append(table.to_dict("list"))
        return cls(pipelines, lookup_tables)

    def find_folds(self, metadata: pd.DataFrame) -> np.ndarray:
        """Return each sample's fold, or -1 if neither it nor its group is in the training set."""
        folds = np.full(len(metadata), -1)
        for table in self.lookup_tables:
            *columns, _ = table
            if table[_FOLD_COLUMN] and set(columns) <= set(metadata.columns):
                matches = metadata[columns].astype(str).merge(pd.DataFrame(table), "left", columns)[_FOLD_COLUMN]
                folds = np.where(folds < 0, matches.fillna(-1).to_numpy(int), folds)
        return folds

    def predict(
        self, model: SavedModel, features: pd.DataFrame, metadata: pd.DataFrame
    ) -> tuple[pd.DataFrame, dict[str, Drift]]:
        """Predict with `model`, or out of fold where it saw the sample's group. Also return each plate's drift."""
        # A training feature may be metadata here, for example if it is constant.
        pipelines = model.pipeline, *self.pipelines
        names = list(dict.fromkeys(name for pipeline in pipelines for name in pipeline.encoder.features))
        features = pd.concat([features, metadata[metadata.columns.intersection(names)]], axis=1)
        if not len(features):  # A batch without a readable field has no channel columns.
            features = features.reindex(columns=names)
        plates = metadata["plate"] if "plate" in metadata else pd.Series("", metadata.index)
        # Nuclei that the field border truncates are outliers on any plate, so they are excluded from drift.
        is_truncated = metadata["border"].eq(True) if "border" in metadata else pd.Series(False, metadata.index)
        subsets = plates.groupby([plates, is_truncated], sort=False).indices
        tables, drifts = [], {}
        for (plate, is_excluded), rows in subsets.items() or [(("", True), [])]:
            table, drift = model.predict(features if len(rows) == len(features) else features.iloc[rows])
            tables.append(table)
            if not is_excluded:
                drifts[plate] = drift
        predictions, folds = pd.concat(tables).sort_index(), self.find_folds(metadata)
        for fold in np.unique(folds[folds >= 0]):
            table = self.pipelines[fold].predict(features[folds == fold])
            predictions.loc[table.index, table.columns] = table
        return predictions.assign(out_of_fold=folds >= 0), drifts


def fit_final_models(experiment: Experiment, choices: list[dict[str, Any]]) -> tuple[SavedModel, FoldModels]:
    """Fit each choice (`model`, `setting` and `calibration`): one per outer fold, then that of the final model."""
    dataset, splits = experiment.dataset, experiment.splits[0]
    folds = np.where(splits.final >= 0, splits.final % MAX_FOLD_MODELS, -1)

    def fit_pipeline(fold: int) -> FittedPipeline:
        """Fit without `fold`; with -1, fit the final model."""
        choice, rows = choices[-1 if splits.is_holdout else fold], np.flatnonzero((folds >= 0) & (folds != fold))
        grid = ParameterGrid.from_name(choice["model"], choice["setting"], dataset.summary)
        return FittedPipeline.fit(experiment.encoder, dataset, grid, choice["calibration"], rows)

    final, *pipelines = map(fit_pipeline, range(-1, folds.max() + 1))
    fold_models = FoldModels.from_folds(pipelines, experiment.metadata, folds, experiment.grouping.columns)
    grid = ParameterGrid.from_name(choices[-1]["model"], choices[-1]["setting"], dataset.summary)
    return SavedModel.fit(final, experiment.encoder, dataset, folds, grid), fold_models
