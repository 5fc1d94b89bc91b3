"""Each config key reruns the steps that depend on it, and no others."""

import shutil

import pytest

from medml.config import Config
from medml.config.load import get_section_type
from tests import studies

CONSUMERS = {
    "preprocess": "segment features",
    "segment": "images features",
    "images": "labels distance_sample profiles label_page time_course",
    "features": "labels distance_sample profiles label_page time_course",
    "labels": "distance_sample cv_folds label_page",
    "distance_sample": "distance",
    "distance": "cluster_method cluster_kmeans mds_method",
    "cluster_method": "cluster",
    "cluster_kmeans": "cluster",
    "cluster_tree": "cluster",
    "mds_method": "mds",
    "cv_folds": "cv_model",
    "cv_model": "cv",
    "cv": "train",
    "train": "predict differential",
    "predict": "screen time_course track_classes",
    "track": "track_classes track_export",
    "track_classes": "track_summary",
    "profiles": "screen",
    "spot_scales": "features",
    "cell_readouts": "screen",
}
OPTIONAL_RULES = ("spot_scales", "gates", "cell_readouts")
# Key: the study, a new value, the first rules that it affects, and any other keys that the change needs.
CHANGES = {
    "title": ("images", "Other", "label_page"),
    "seed": ("images", 1, "labels"),
    "images.path": ("images", "images/plate1", "preprocess"),
    "images.pattern": ("images", "imagexpress", "preprocess"),
    "images.plate_from": ("images", "file_name", "preprocess"),
    "images.channels": ("images", {"hoechst": "1"}, "preprocess"),
    "images.axes": ("images", "z", "preprocess"),
    "images.pixel_size": ("images", 0.65, "preprocess"),
    "images.interval": ("images", 30, "images"),
    "images.labels": ("images", "other.csv", "labels"),
    "images.masks": ("images", "truth", "segment"),
    "table.path": ("table", "other.csv", "preprocess"),
    "table.id": ("table", "id", "preprocess"),
    "table.label": ("table", "well", "preprocess"),
    "table.metadata": ("table", "glow", "preprocess"),
    "table.features": ("table", "glow", "preprocess"),
    "table.categories": ("table", "glow", "preprocess"),
    "table.samples_in": ("table", "columns", "preprocess"),
    "table.sample_sheet": ("table", "other.csv", "preprocess"),
    "table.sample_pattern": ("table", "s(.+)", "preprocess"),
    "table.feature_annotations": ("table", "other.csv", "preprocess"),
    "table.counts": ("table", False, "preprocess"),
    "table.batch": ("table", "none", "preprocess"),
    "table.missing_values": ("table", "-1", "preprocess"),
    "table.censored_values": ("table", {"ND": 0}, "preprocess"),
    "table.literal_values": ("table", "NA", "preprocess"),
    "table.sheet": ("table", "first", "preprocess"),
    "table.decimal": ("table", "point", "preprocess"),
    "table.objects": ("table", "Nuclei", "preprocess"),
    "table.image_table": ("table", "other.csv", "preprocess"),
    "distances.path": ("matrix", "other.csv", "distance"),
    "distances.kind": ("matrix", "similarity", "distance"),
    "platemap.path": ("images", "other.csv", "labels profiles"),
    "platemap.barcodes": ("images", "other.csv", "labels profiles"),
    "platemap.well": ("images", "well", "labels profiles"),
    "platemap.plate": ("images", "barcode", "labels profiles"),
    "preprocess.illumination": ("images", False, "preprocess"),
    "preprocess.background": ("images", False, "features"),
    "preprocess.projection": ("images", "mean", "preprocess"),
    "preprocess.log": ("table", "log2", "preprocess"),
    "segment.diameter": ("images", 20, "preprocess"),
    "segment.export_masks": ("images", True, "masks"),
    "segment.cells": ("images", "dna", "segment"),
    "segment.spots": ("images", {"foci": "dna"}, "spot_scales cell_readouts"),
    "gates": ("images", {"large": "area > 300"}, "gates cell_readouts time_course"),
    "cell_cycle": ("images", True, "gates cell_readouts time_course"),
    "profiles.filter": ("images", "area > 9", "gates profiles time_course"),
    "features.families": ("images", "shape", "features"),
    "track.max_gap": ("movies", 1, "track labels"),
    "track.max_distance": ("movies", 30, "track labels"),
    "track.divisions": ("movies", False, "track labels"),
    "track.transitions": ("movies", {"metaphase": []}, "track_classes"),
    "track.export": ("movies", False, ""),
    "profiles.treatment": ("images", "sirna", "profiles distance_sample"),
    "profiles.keep_border": ("images", True, "profiles time_course"),
    "profiles.min_cells": ("images", 3, "profiles"),
    "distance.metrics": ("images", ["euclidean", "pearson"], "distance"),
    "distance.features": ("images", "area", "distance_sample"),
    "distance.r": ("images", 4, "distance"),
    "distance.bins": ("images", 4, "distance"),
    "distance.scale": ("images", "robust", "distance"),
    "distance.max_samples": ("images", 50, "distance_sample"),
    "distance.unit": ("images", "well", "distance_sample"),
    "cluster.methods": ("images", "average", "cluster"),
    "cluster.k": ("images", 3, "cluster_method cluster_kmeans"),
    "cluster.max_k": ("images", 4, "cluster_method cluster_kmeans"),
    "cluster.bootstraps": ("images", 6, "cluster_method cluster_kmeans"),
    "cluster.trees": ("images", "spanning_tree", "cluster_tree"),
    "mds.methods": ("images", ["classical", "metric"], "mds_method"),
    "mds.color_by": ("images", "well", ""),
    "mds.dimensions": ("images", 4, "mds_method"),
    "train.task": ("images", "regression", "cv_folds distance_sample", {"train.models": "knn"}),
    "train.models": ("images", "lda", "cv"),
    "train.features": ("images", "area", "cv_folds"),
    "train.select": ("images", 5, "cv_folds"),
    "train.scale": ("images", "robust", "cv_folds"),
    "train.weights": ("images", "none", "cv_folds"),
    "train.exclude": ("images", "anaphase", "labels"),
    "train.label": ("images", "role", "labels", {"images.labels": None}),
    "train.unit": ("table", "well", "labels"),
    "train.positive_class": ("table", "long", "cv_folds"),
    "train.threshold": ("table", 0.3, "cv_folds"),
    "cv.folds": ("images", 4, "cv_folds"),
    "cv.group": ("images", "none", "cv_folds label_page"),
    "cv.split": ("images", "fold", "cv_folds"),
    "cv.repeats": ("images", 2, "cv_folds"),
    "cv.permutations": ("images", 2, "cv_folds"),
    "cv.boundary": ("images", ["area", "lightness"], "cv_folds"),
    "predict.model": ("images", "other.csv", "predict validate"),
    "screen.by": ("images", "sirna", "profiles"),
    "screen.reagent": ("images", "sirna", "profiles"),
    "screen.dose": ("images", "dose", "profiles"),
    "screen.role": ("images", "role", "profiles"),
    "screen.negative": ("images", "negative", "profiles"),
    "screen.positive": ("images", "positive", "profiles"),
    "screen.within": ("images", "block", "profiles"),
    "screen.exclude": ("images", "other.csv", "labels profiles"),
    "screen.normalize": ("images", "samples", "profiles"),
    "screen.readouts": ("images", "count", "screen"),
    "profiles.keep_defective_fields": ("images", True, "profiles"),
    "screen.enabled": ("images", True, "profiles"),
    "screen.dose_scale": ("images", "log10", "profiles"),
    "screen.factors": ("images", "line", "profiles"),
    "screen.primary": ("images", "count", "screen"),
    "screen.direction": ("images", "up", "screen"),
    "screen.min_effect": ("images", 0.3, "screen"),
    "screen.replicate": ("table", "run", "preprocess"),
    "table.class_counts": ("table", "a", "preprocess"),
    "export.formats": ("images", "imagej", "export_rois"),
    "screen.fdr": ("images", 0.1, "screen"),
}


def list_keys():
    for name, field in Config.model_fields.items():
        section = get_section_type(field.annotation)
        yield from (f"{name}.{key}" for key in section.model_fields) if section else [name]


def find_downstream(rules):
    return {name for rule in rules for name in (rule, *find_downstream(CONSUMERS.get(rule, "").split()))}


@pytest.fixture(scope="module")
def finished_studies(tmp_path_factory, medml):
    """Each kind of study, run once: its config and its rules."""
    studies_by_kind = {}
    for kind, write in studies.WRITERS.items():
        config = write(tmp_path_factory.mktemp(kind))
        shutil.copy(config, config.with_name("other.csv"))  # a dry run reads no input
        studies_by_kind[kind] = config, studies.list_pending_rules(config)
        medml("run", config)
    return studies_by_kind


@pytest.mark.parametrize("key", list(list_keys()))
def test_key_reruns_only_its_dependents(finished_studies, key):
    kind, value, first, *others = CHANGES[key]
    config, rules = finished_studies[kind]
    expected = find_downstream(first.split()) & (rules | {first, "validate", *OPTIONAL_RULES}) | {"report"}
    expected |= rules & {"design"} if key != "title" else set()
    if key == "distance.metrics":
        expected.remove("cluster_kmeans")  # it runs only on the Euclidean matrix, which is unchanged
    if key == "train.unit":
        expected.remove("differential")  # it tests only the rows of a table
    original = config.read_text()
    try:
        assert studies.list_pending_rules(studies.update_config(config, {key: value, **dict(*others)})) == expected
    finally:
        config.write_text(original)


def test_equivalent_config_reruns_nothing(finished_studies):
    config, _ = finished_studies["images"]
    other = studies.update_config(config, {"seed": 0, "cv.folds": "3", "platemap": "platemap.csv"}, "other.yaml")
    config.with_name("labels.csv").touch()
    assert studies.list_pending_rules(other) == set()
