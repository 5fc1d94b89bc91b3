import pytest
from hypothesis import given
from hypothesis import strategies as st

import medml
from medml.config.load import load_config, validate_config
from medml.config.reference import render_pages
from medml.errors import MedmlError


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    directory = tmp_path_factory.mktemp("config")
    (directory / "plates").mkdir()
    (directory / "map.csv").write_text("well,gene\nA01,a\n")

    def load_text(text, encoding="utf-8", prefix="images: {path: plates}\n"):
        (directory / "config.yaml").write_bytes((prefix + text).encode(encoding))
        return load_config(directory / "config.yaml")

    load_text.directory = directory
    return load_text


def test_minimal_config_resolves_path_relative_to_file(load):
    config = load("")
    assert config.images.path == load.directory.resolve() / "plates"
    expected = "design preprocess segment features distance cluster mds time_course label_page report"
    assert config.steps == expected.split()


def test_values_are_typed_by_the_schema_and_not_by_yaml(load):
    config = load("title: 007\nseed: 010\ndistance: {r: 5e-1}\ntrain: {exclude: [no, 000123, 1E05, 2024-01-02]}\n")
    assert (config.title, config.seed, config.distance.r) == ("007", 10, 0.5)
    assert config.train.exclude == ["no", "000123", "1E05", "2024-01-02"]
    assert load("segment: {export_masks: yes, diameter: 30}").segment.model_dump() == {
        "export_masks": True,
        "diameter": 30,
        "cells": [],
        "spots": {},
    }


def test_shorthand_forms_are_expanded(load):
    config = load("cv:\ndistance: {metrics: pearson}\nplatemap: map.csv\n")
    assert (config.cv.folds, config.distance.metrics, config.platemap.path.name) == (5, ["pearson"], "map.csv")


def test_all_errors_are_reported_together_with_fixes(load):
    with pytest.raises(MedmlError) as error:
        load(
            "cv: {fold: 3}\nseed: 1\nseed: 2\nfolds: 3\n"
            "segment: {diameter: big}\nmds: {methods: [pca]}\nplatemap: no.csv"
        )
    lines = str(error.value).splitlines()[1:]
    for key, expected in {
        "seed": "lines 3 and 4",
        "cv.fold": "Did you mean 'folds'?",
        "folds": "belongs under cv",
        "segment.diameter": "'per_image'; or 'big' should be a valid number",
        "mds.methods": "'classical'",
        "platemap.path": "no.csv does not exist",
    }.items():
        (line,) = (line for line in lines if line.strip().startswith(f"{key}:"))
        assert expected in line
    assert len(lines) == 6


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_title_is_independent_of_encoding(load, encoding):
    assert load("title: Zellkerne für 5 µM\r\nseed: 3\r\n", encoding).title == "Zellkerne für 5 µM"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "exactly one of images, table and distances; found none"),
        ("images: {path: plates}\ntable: {path: map.csv}", "found images and table"),
        ("- images", "must be a mapping of keys"),
        ("images: plates", "images: must be a mapping"),
        ("images:\n\tpath: plates", "Indent with spaces"),
        ('images: {path: plates, pattern: "\\d"}', "single quotes"),
        ("images: {path: plates}\ntrain: {label: moa}", "there is no platemap"),
        ("distances: map.csv\nprofiles: {treatment: gene}", "a matrix has no wells"),
        ("a: " + "[" * 5000, "levels of nesting"),
        ("a: &a [*a]", "levels of nesting"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "values"),
        ("#" * 2**21, "larger than 1 MB"),
    ],
    ids=range(12),
)
def test_invalid_file_raises_with_cause(load, text, cause):
    with pytest.raises(MedmlError, match=cause):
        load(text, prefix="")


@given(
    st.lists(st.sampled_from([*"{}[]:,-&*!?|>'\"#\n ", "cv", "folds", "train", "models", "3", "<<", "a"]), max_size=25)
)
def test_any_text_gives_config_or_medml_error(load, tokens):
    try:
        assert load("".join(tokens)).images.path.name == "plates"
    except MedmlError as error:
        assert "config.yaml" in str(error)


def test_generated_reference_and_schema_are_current():
    for path, text in render_pages().items():
        assert (medml.get_bundle_directory() / path).read_text(encoding="utf-8") == text, "run `make docs`"


def test_only_an_image_study_has_the_ensemble_by_default(tmp_path):
    def list_models(**settings):
        return [entry.name for entry in validate_config(settings, tmp_path, "config").train.models]

    assert "ensemble" not in (table_models := list_models(table="."))
    assert list_models(images={"path": "."}, train={"select": 5}) == ["ensemble", *table_models]
    assert list_models(images={"path": "."}, train={"models": "lda"}) == ["lda"]
