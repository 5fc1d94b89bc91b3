"""For the label_page step: the nuclei to query, a row each, in display order.

A row has NUCLEUS_COLUMNS, `area`, its `set`, the heading `group`, a `reason` and the model's `prediction`.
"""

from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from medml.io.samples import read_samples
from medml.learn.active_learning import (
    Reason,
    find_suspected_mislabels,
    query_diverse_samples,
    query_informative_samples,
    select_fields,
)
from medml.learn.proxy_classifier import Classifier, fit_proxy_classifier
from medml.schema.features import Samples, concatenate_samples
from medml.schema.fields import FIELD_KEY

QUERY_COUNT = 500
MAX_SUSPECTED_MISLABELS = 30
MAX_CANDIDATES = 20_000
MAX_TRAINING_SAMPLES_PER_CLASS = 500
NUCLEUS_COLUMNS = ["id", *FIELD_KEY, "object", "x", "y"]


def query_nuclei(
    paths: list[Path], training: Samples | None, labeled_ids: pd.Series, max_fields: int, seed: int
) -> pd.DataFrame:
    """Query nuclei whose id is not in `labeled_ids`, from at most about `max_fields` fields."""
    classifier = None
    if training:
        subsample = _subsample_classes(training, seed)
        classifier = fit_proxy_classifier(subsample.features, subsample.metadata["label"].tolist())
    limits = max_fields // len(paths) + 1, MAX_CANDIDATES // len(paths)
    pool = concatenate_samples(_select_candidates(read_samples(path), classifier, *limits, seed) for path in paths)
    features, metadata, nuclei = pool.features, pool.metadata, _get_nuclei(pool)
    is_labeled = metadata["id"].isin(labeled_ids).to_numpy()
    if is_labeled.all():
        return nuclei[:0].assign(set=0, group="", reason="", prediction="")
    if not (classifier and training):
        queries = query_diverse_samples(features, is_labeled, QUERY_COUNT, seed)
        headings = [f"Similar nuclei {group + 1}" for group in queries["group"]]
        return queries.assign(group=headings, prediction="").join(nuclei, on="row")

    probabilities = classifier(features)
    counts = training.metadata["label"].value_counts()[probabilities.columns].to_numpy()
    well_names = metadata["well"].mask(metadata["well"] == "", metadata["image"])
    wells = metadata.groupby(["plate", well_names]).ngroup().to_numpy()
    queries = query_informative_samples(features, is_labeled, probabilities.values, counts, wells, QUERY_COUNT, seed)
    probabilities = probabilities.iloc[queries["row"]]
    queries["prediction"] = _format_top_classes(probabilities)
    queries["confidence"] = probabilities.max(axis=1).to_numpy()
    queries = queries.sort_values(["set", "group", "confidence"], ascending=[True, True, False])
    headings = [f"Perhaps {name}" for name in probabilities.columns[queries["group"]]]
    return queries.assign(group=headings).join(nuclei, on="row")


def query_mislabels(training: Samples, seed: int) -> pd.DataFrame:
    """Query labelled nuclei whose out-of-fold prediction contradicts their label. Their `set` is -1."""
    samples = _subsample_classes(training, seed)
    probabilities = find_suspected_mislabels(samples.features, samples.metadata["label"], MAX_SUSPECTED_MISLABELS, seed)
    samples = samples.take(probabilities.index.to_numpy())
    queries = _get_nuclei(samples).assign(set=-1, group="Labelled " + samples.metadata["label"])
    return queries.assign(reason=Reason.SUSPECTED_MISLABEL, prediction=_format_top_classes(probabilities))


def _select_candidates(batch: Samples, classifier: Classifier | None, fields: int, count: int, seed: int) -> Samples:
    """Draw up to `count` nuclei from up to `fields` fields. Border nuclei are drawn only if there are no others."""
    if not len(batch):
        return batch
    probabilities = classifier(batch.features).to_numpy() if classifier else None
    is_selected = select_fields(batch.metadata.groupby(FIELD_KEY).ngroup().to_numpy(), probabilities, fields, seed)
    is_interior = is_selected & ~batch.metadata["border"].to_numpy(bool)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(is_interior if is_interior.any() else is_selected))
    return batch.take(np.sort(rows[:count]))


def _subsample_classes(samples: Samples, seed: int) -> Samples:
    ranks = samples.metadata.sample(frac=1, random_state=np.random.default_rng(seed)).groupby("label").cumcount()
    return samples.take(ranks.sort_index() < MAX_TRAINING_SAMPLES_PER_CLASS)


def _get_nuclei(samples: Samples) -> pd.DataFrame:
    return samples.metadata[NUCLEUS_COLUMNS].assign(area=samples.features["area"])


def _format_top_classes(probabilities: pd.DataFrame) -> list[str]:
    rows = (sorted(row.items(), key=itemgetter(1), reverse=True) for row in probabilities.to_dict("records"))
    return [", ".join(f"{name} {probability:.0%}" for name, probability in row[:2]) for row in rows]
