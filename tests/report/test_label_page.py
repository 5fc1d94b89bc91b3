import csv
import json
import re
import shutil
from hashlib import sha256
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import tifffile
from playwright.sync_api import expect

from medml.config.load import load_config
from medml.io.labels.read import read_labels
from medml.io.results import read_result
from medml.io.samples import read_samples, write_samples
from medml.schema.features import Samples
from medml.simulate import write_study
from medml.steps import label_page as step
from medml.steps import label_queries
from medml.steps.labels import collect_labels
from tests.studies import declare_outputs

pytestmark = pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
SPECIAL_NAMES = ["<img src=x onerror=alert(1)>", "</script>", "$x^$", '=1+1, "é"', "__proto__", "'-a;b"]
QUERY_COUNT = 30
HAS_BRIGHT_PIXELS = (
    "canvas => canvas.getContext('2d').getImageData(92, 92, 40, 40).data.some((v, i) => i % 4 == 2 && v > 90)"
)
PLATE = "=p <img src=x onerror=alert(1)>"


def write_config(directory, images=(), **settings):
    config = {"images": {"path": "images", **dict(images)}, "features": {"families": ["intensity"]}, **settings}
    (directory / "config.yaml").write_text(json.dumps(config))
    return directory / "config.yaml"


@pytest.fixture(scope="module")
def initial_study(tmp_path_factory, medml):
    """An unlabeled study, run up to the step label_page."""
    directory = tmp_path_factory.mktemp("labelling")
    write_study(directory, wells=8, plates=[PLATE], size=300, labels=60)
    config = write_config(directory, title="</title><script>alert(1)</script>")
    process = medml("run", config, "label_page", "--cores", 1)
    assert "labels.csv is beside the config but is not used" in process.stdout + process.stderr
    return directory


@pytest.fixture(scope="module")
def unlabeled_study(initial_study, tmp_path_factory):
    """A read-only copy of `initial_study`."""
    return shutil.copytree(initial_study, tmp_path_factory.mktemp("unchanged") / "study")


@pytest.fixture
def study(unlabeled_study, tmp_path):
    return shutil.copytree(unlabeled_study, tmp_path / "study")


def rebuild_page(directory, has_labels=True, images=(), **settings):
    """Call the steps that a change of labels reruns for the page, without starting Snakemake."""
    images = dict(images) | ({"labels": "labels.csv"} if has_labels else {})
    config = load_config(write_config(directory, images, **settings))
    results = directory / "results"
    inputs = {"samples": sorted(results.glob("features/*.parquet")), "segments": sorted(results.glob("segment/*.zip"))}
    inputs["fields"] = results / "images.csv"
    if has_labels:
        outputs = declare_outputs(results / "labels", "samples.parquet", "facts.json", "attached.csv", "unmatched.csv")
        collect_labels(inputs, outputs, config)
        inputs |= {"labels": outputs["samples"], "attached": outputs["attached"]}
    with patch.object(label_queries, "QUERY_COUNT", QUERY_COUNT):  # a small page builds and opens faster
        step.write_label_page(inputs, {"page": results / "label.html"}, config)
    return results / "label.html"


def add_classes(page, *names):
    for name in names:
        page.fill("#class-name", name)
        page.keyboard.press("Enter")
    page.keyboard.press("Escape")


def send_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def export_labels(page, path):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def get_tile_labels(page):
    return page.locator(".labelled .tag").all_text_contents()


def get_label_keys(page):
    return page.evaluate(
        "data.sets.flatMap(set => set.groups.flatMap(group => group.cells.map(cell => cell.labelKey)))"
    )


@pytest.mark.usefixtures("unlabeled_study")  # copied before this run changes the study
def test_label_undo_reload_export_and_train(initial_study, open_page, medml):
    page = open_page(initial_study / "results/label.html")
    add_classes(page, "round", "other")
    send_keys(page, "1", "2", "s", "1", "z")
    assert get_tile_labels(page) == ["round", "other"]
    page.reload()
    assert (get_tile_labels(page), page.locator(".skipped").count()) == (["round", "other"], 1)
    for index, button in enumerate(page.get_by_role("button", name="Select the rest").all()):
        if page.locator(".group").nth(index).locator(".tile:not(.labelled, .skipped)").count():
            button.click()
            send_keys(page, "1" if index < 4 else "2")
    expect(page.locator("#status")).to_have_text("99 labels, 99 not yet exported")
    expected_labels = get_tile_labels(page)
    initial_keys = get_label_keys(page)[:100]
    export_labels(page, initial_study / "exported.csv")

    image_outputs = [*initial_study.glob("results/segment/*.zip"), *initial_study.glob("results/features/*")]
    modification_times = [path.stat().st_mtime_ns for path in image_outputs]
    config = write_config(initial_study, {"labels": "exported.csv"}, train={"models": ["lda"]}, cv={"folds": 2})
    medml("run", config, "train", "label_page", "--cores", 1)
    assert [path.stat().st_mtime_ns for path in image_outputs] == modification_times
    assert (initial_study / "results/train/model.npz").exists()
    predictions = read_result(initial_study / "results/cv/predictions.csv").query("model == 'best'")
    assert sorted(predictions.label) == sorted(expected_labels)

    page.reload()
    expect(page.locator("#status")).to_have_text("99 labels")
    assert {"rare class", "uncertain", "unusual"} <= set(page.locator(".tag").all_text_contents())
    assert sum(key in initial_keys for key in get_label_keys(page)[:100]) <= 1  # the skipped one

    exported = initial_study / "exported.csv"
    expected_file = exported.read_bytes()
    pd.read_csv(exported)[:40].to_csv(exported, index=False)
    process = medml("run", config, "labels", "--cores", 1)
    assert "has 40 labels, and lacks or changes 59 of the 99" in process.stdout + process.stderr
    assert [path.read_bytes() for path in initial_study.glob("results/user_edits/*/*")] == [expected_file]


def test_selection_navigation_clear_and_discard(unlabeled_study, open_page):
    page = open_page(unlabeled_study / "results/label.html")
    add_classes(page, "a", "A", " b ", " ")
    assert page.locator("#classes .label-button span").all_text_contents() == ["a", "b"]
    tiles = page.locator(".tile")
    tiles.nth(1).click()
    tiles.nth(5).click(modifiers=["Shift"])
    tiles.nth(3).click()
    send_keys(page, "2")
    get_labeled_indices = "tiles => tiles.flatMap((tile, index) => tile.matches('.labelled') ? [index] : [])"
    assert tiles.evaluate_all(get_labeled_indices) == [1, 2, 4, 5]
    send_keys(page, "ArrowRight", "x", "ArrowLeft", "Space", "Escape", "1")
    assert (tiles.evaluate_all(get_labeled_indices), get_tile_labels(page)) == ([1, 2, 3, 5], ["b", "b", "a", "b"])
    page.click("#discard")
    assert get_tile_labels(page) == []
    page.click("#undo")
    assert len(get_tile_labels(page)) == 4


def test_special_class_names_are_escaped_and_round_trip(study, open_page):
    page = open_page(rebuild_page(study, has_labels=False))
    add_classes(page, *SPECIAL_NAMES)
    send_keys(page, *"123456")
    rows = export_labels(page, study / "labels.csv")
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    labels = read_labels(study / "labels.csv")
    assert labels.label.tolist() == SPECIAL_NAMES
    assert labels.image.str.startswith(f"{PLATE}/").all()

    page = open_page(rebuild_page(study, title="</script>"))
    assert page.locator("#classes .label-button span").all_text_contents() == SPECIAL_NAMES
    assert (page.inner_text("h1"), page.locator("img").count()) == ("</script>", 0)
    assert export_labels(page, study / "again.csv") == rows


def test_export_preserves_existing_rows_and_columns(study, open_page):
    original = pd.read_csv(study / "labels.csv", dtype=str).rename(columns={"image": "File", "label": "Class"})
    original = original.assign(note="two\nlines; 007", movie=original.File.str[-13:-10])
    original.loc[0, "File"], original.loc[1, "Class"], original.loc[2, "Class"] = (
        "gone.tif",
        "",
        original.Class[2].upper(),
    )
    original.assign(x=original.x + ",125").to_csv(study / "labels.csv", sep=";", index=False)
    page = open_page(rebuild_page(study, cv={"group": "movie"}))
    send_keys(page, "1")
    header, *rows, new_row = export_labels(page, study / "labels.csv")
    assert header == [*original.columns, "suggested"]
    expected = original.assign(
        x=original.x + ".125", suggested="", File=original.File.str.replace("^=", "'=", regex=True)
    )
    assert rows == expected.to_numpy().tolist()
    assert new_row[3:] == ["anaphase", "", new_row[0][-13:-10], new_row[-1]]
    assert new_row[-1] in {"rare", "uncertain", "varied"}
    assert len(read_labels(study / "labels.csv")) == len(original)


def test_suspected_mislabel_is_corrected_in_its_row(study, open_page):
    expected = pd.read_csv(study / "truth/nuclei.csv").query("20 < x < 280 and 20 < y < 280")[
        ["image", "x", "y", "label"]
    ]
    expected = (
        expected[expected.label.isin(["interphase", "metaphase"])].groupby("label").head(30).reset_index(drop=True)
    )
    mislabeled = expected.copy()
    row = expected.index[expected.label == "interphase"][0]
    mislabeled.loc[row, "label"] = "metaphase"
    mislabeled.to_csv(study / "labels.csv", index=False)
    page = open_page(rebuild_page(study))
    page.get_by_role("button", name="Check labels").click()
    label_keys = page.evaluate("data.sets.at(-1).groups.flatMap(group => group.cells.map(cell => cell.labelKey))")
    page.locator(".tile").nth(label_keys.index([expected.image[row], "", "", expected.x[row], expected.y[row]])).click()
    send_keys(page, "1")
    export_labels(page, study / "labels.csv")
    assert read_result(study / "labels.csv")[expected.columns].equals(expected)


def test_edits_persist_across_reruns_unless_label_file_overrides_them(study, open_page):
    page = open_page(rebuild_page(study, has_labels=False))
    add_classes(page, "a", "b")
    send_keys(page, *"1122")
    export_labels(page, study / "labels.csv")
    send_keys(page, "2")  # not exported
    edited = pd.read_csv(study / "labels.csv").assign(label=["a", "c", "b", "b"])
    edited.to_csv(study / "labels.csv", index=False)
    old_copy = open_page(shutil.copy(study / "results/label.html", study / "old.html"))
    expect(old_copy.locator("#outdated")).to_be_hidden()
    rebuild_page(study, seed=5, title="Renamed")
    page.reload()
    expect(old_copy.locator("#outdated")).to_be_visible()
    expect(page.locator("#outdated")).to_be_hidden()
    expect(page.locator("#status")).to_have_text("5 labels, 1 not yet exported")
    assert [row[3] for row in export_labels(page, study / "again.csv")[1:]] == ["a", "c", "b", "b", "b"]


def test_edits_are_shared_between_tabs_but_not_between_studies(unlabeled_study, study, open_page):
    first, second = (open_page(unlabeled_study / "results/label.html") for _ in range(2))
    add_classes(first, "a")
    send_keys(first, "1")
    expect(second.locator(".labelled")).to_have_count(1)
    send_keys(second, "ArrowRight", "1")
    expect(first.locator(".labelled")).to_have_count(2)
    expect(open_page(rebuild_page(study, has_labels=False)).locator("#status")).to_have_text("0 labels")


def test_released_local_storage_format_is_loaded(study, open_page):
    page = open_page(rebuild_page(study, has_labels=False))
    directories = (str(study / "images"), str(study / "results"))
    storage_key = f"medml.labels.1.{sha256(repr(directories).encode()).hexdigest()[:16]}"
    first, second = get_label_keys(page)[:2]
    first_key, second_key = (json.dumps(key, separators=(",", ":")) for key in (first, second))
    edits = {
        first_key: {"label": "b", "was": "", "suggested": "varied", "exported": "b"},
        second_key: {"label": "", "was": "", "suggested": "varied"},
    }
    state = {"classes": ["a", "b"], "edits": edits, "newestFile": 0}
    page.evaluate("([key, state]) => localStorage.setItem(key, JSON.stringify(state))", [storage_key, state])
    page.reload()
    assert (get_tile_labels(page), page.locator(".skipped").count()) == (["b"], 1)
    expect(page.locator("#status")).to_have_text("1 label, 1 exported, ready for the next run")
    assert export_labels(page, study / "labels.csv") == [
        ["image", "x", "y", "label", "suggested"],
        [f"'{first[0]}", str(first[3]), str(first[4]), "b", "varied"],
    ]
    stored = page.evaluate("key => JSON.parse(localStorage.getItem(key))", storage_key)
    assert stored["classes"] == state["classes"]
    assert all(edit.items() <= stored["edits"][key].items() for key, edit in edits.items())


def test_storage_failure_shows_warning_and_allows_export(unlabeled_study, open_page, tmp_path):
    page = open_page(unlabeled_study / "results/label.html")
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    add_classes(page, "a")
    send_keys(page, "1", "1")
    expect(page.locator("#storage-warning")).to_be_visible()
    assert len(export_labels(page, tmp_path / "labels.csv")) == 3


def test_max_pixels_limits_field_count(study, open_page, monkeypatch):
    monkeypatch.setattr(step, "MAX_PIXELS", 2.5 * 300**2)
    images = {key[0] for key in get_label_keys(open_page(rebuild_page(study, has_labels=False)))}
    assert 1 <= len(images) <= 3


def test_multichannel_time_lapse_file(tmp_path, unlabeled_study, open_page, medml):
    frames = np.array([tifffile.imread(path) for path in sorted(unlabeled_study.glob("images/*/*.tif"))[:2]])
    (tmp_path / "images").mkdir()
    movie = np.stack([frames, frames[:, ::-1]], axis=1)
    tifffile.imwrite(tmp_path / "images/movie.tif", movie, imagej=True, metadata={"axes": "TCYX"})
    images = {"channels": {"dna": "1", "gfp": "2"}}
    medml("run", write_config(tmp_path, images), "label_page", "--cores", 1)
    page = open_page(tmp_path / "results/label.html", width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.click("#display-settings summary")
    count_green_pixels = """() => {
        const { data } = document.querySelector("#detail-view").getContext("2d").getImageData(0, 0, 480, 480);
        return data.filter((value, index) => index % 4 == 1 && value > data[index - 1] + 80).length;
    }"""
    page.wait_for_function(f"() => ({count_green_pixels})() > 500")
    expect(page.get_by_label("gfp")).to_be_checked()
    get_data_url = "document.querySelector('.tile canvas').toDataURL()"
    for control, value in [("text=gfp", ""), ("#boundary", ""), ("#context", "1"), ("#contrast", "0.5")]:
        before = page.evaluate(get_data_url)
        page.fill(control, value) if value else page.click(control)
        assert page.evaluate(get_data_url) != before
    page.reload()
    assert (page.is_checked("#channel-gfp"), page.input_value("#contrast")) == (False, "0.5")
    add_classes(page, "a")
    send_keys(page, *["a", "1"] * 8)
    export_labels(page, tmp_path / "labels.csv")
    rebuild_page(tmp_path, images=images)
    assert pd.read_csv(tmp_path / "labels.csv").time.nunique() == 2
    assert read_result(tmp_path / "results/labels/attached.csv").id.nunique() == len(get_tile_labels(page)) > 50


def test_study_without_nuclei_has_page(study, open_page):
    for path in study.glob("results/features/*.parquet"):
        write_samples(read_samples(path).take(np.array([], int)), path)
    expect(open_page(rebuild_page(study, has_labels=False)).locator("main")).to_contain_text("nothing to label")


def test_edit_matches_nucleus_with_shifted_center(study, open_page):
    page = open_page(rebuild_page(study, has_labels=False))
    add_classes(page, "a")
    send_keys(page, "1")
    image, _, _, x, y = get_label_keys(page)[0]
    for path in study.glob("results/features/*.parquet"):
        nuclei = read_samples(path)
        write_samples(Samples(nuclei.metadata.assign(x=nuclei.metadata.x + 1), nuclei.features), path)
    rebuild_page(study, has_labels=False)
    page.reload()
    assert get_label_keys(page)[0] == [image, "", "", x + 1, y]
    assert get_tile_labels(page) == ["a"]


@pytest.fixture(scope="module")
def labeled_study(unlabeled_study, tmp_path_factory):
    """A read-only study whose page embeds its 60 simulated labels."""
    directory = shutil.copytree(unlabeled_study, tmp_path_factory.mktemp("labeled") / "study")
    rebuild_page(directory)
    return directory


@pytest.fixture(scope="module")
def small_page_path(unlabeled_study, tmp_path_factory):
    """A page without labels and with QUERY_COUNT nuclei, which opens faster than a full one."""
    directory = shutil.copytree(unlabeled_study, tmp_path_factory.mktemp("small") / "study")
    return rebuild_page(directory, has_labels=False)


@pytest.fixture
def page(small_page_path, open_page):
    """The page of the unlabeled study at laptop size, with the classes a and b."""
    page = open_page(small_page_path, width=1366, height=650)
    add_classes(page, "a", "b")
    return page


@pytest.fixture
def study_page(study, open_page):
    """The page of `study` with the classes a and b."""
    page = open_page(rebuild_page(study, has_labels=False))
    add_classes(page, "a", "b")
    return page


def reload_with_labels(page, study):
    rebuild_page(study)
    page.reload()


def export_classes(page, directory):
    return [row[3] for row in export_labels(page, directory / "exported.csv")[1:]]


def get_class_names(page):
    return page.locator("#classes .label-button span").all_text_contents()


def rename_class(page, old_name, new_name):
    page.get_by_label(f"Rename, merge or remove {old_name}", exact=True).click()
    page.fill("#class-rename", new_name)
    send_keys(page, "Enter")


def click_button(page, name):
    page.get_by_role("button", name=name).first.click()


def test_undo_after_export_is_reported_and_survives_the_run(study, study_page):
    send_keys(study_page, "2", "Space", "ArrowRight", "Space", "1")
    export_labels(study_page, study / "labels.csv")
    send_keys(study_page, "z")
    expect(study_page.locator("#status")).to_have_text("1 label, 2 changed since the export")
    send_keys(study_page, "Control+Shift+Z")
    expect(study_page.locator("#status")).to_have_text("3 labels, 3 exported, ready for the next run")
    send_keys(study_page, "z")
    reload_with_labels(study_page, study)
    expect(study_page.locator("#status")).to_have_text("1 label, 2 not yet exported")
    assert export_classes(study_page, study) == ["b"]


def test_labels_replaced_by_a_colleagues_file_are_reported_and_restored(study, study_page):
    send_keys(study_page, *"11222")
    export_labels(study_page, study / "labels.csv")
    labels = pd.read_csv(study / "labels.csv")
    labels[:4].assign(note="mine").to_csv(study / "labels.csv", index=False)
    reload_with_labels(study_page, study)
    click_button(study_page, "Leave them out")
    labels.iloc[[0, 4]].assign(label=["b", "b"]).to_csv(study / "labels.csv", index=False)
    reload_with_labels(study_page, study)
    expect(study_page.locator("#review")).to_contain_text("The label file lacks 3 of the earlier labels")
    expect(study_page.locator("#review")).to_contain_text("2 conflicts")  # one is relabelled, and one is revived
    study_page.reload()
    click_button(study_page, "Restore them")
    click_button(study_page, "Use “a”")
    rows = export_labels(study_page, study / "exported.csv")[1:]
    assert [(row[3], row[5]) for row in rows] == [("a", ""), ("b", ""), ("a", "mine"), ("b", "mine"), ("b", "mine")]


def test_deleted_rows_stay_deleted_and_a_restored_file_has_no_warning(study, study_page):
    send_keys(study_page, *"1122")
    export_labels(study_page, study / "labels.csv")
    complete = pd.read_csv(study / "labels.csv")
    complete[1:3].to_csv(study / "labels.csv", index=False)
    backup = shutil.copy2(study / "labels.csv", study / "backup.csv")
    reload_with_labels(study_page, study)
    assert export_classes(study_page, study) == ["a", "b"]
    click_button(study_page, "Leave them out")
    study_page.set_input_files(
        "#import-files", {"name": "old.csv", "mimeType": "", "buffer": complete.to_csv().encode()}
    )
    expect(study_page.locator("#message")).to_have_text("old.csv: 0 labels added, 2 already here, 2 conflicts.")
    click_button(study_page, "Use all")
    export_labels(study_page, study / "labels.csv")
    reload_with_labels(study_page, study)
    expect(study_page.locator("#status")).to_have_text("4 labels")

    shutil.copy2(backup, study / "labels.csv")
    reload_with_labels(study_page, study)
    expect(study_page.locator("#status")).to_have_text("2 labels")
    expect(study_page.locator("#outdated")).to_be_hidden()
    expect(study_page.locator("#review")).to_be_empty()


def test_import_merges_files_and_shows_conflicts(page, tmp_path):
    send_keys(page, "1", "1")
    table = pd.DataFrame(get_label_keys(page)[:4], columns=["File", "site", "time", "X", "Y"])
    table = table.assign(Class=["A", "b", "b", '=c;"d"'], X=table.X + 0.5, note="ann")
    table.to_csv(tmp_path / "ann.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    table.assign(X="left").to_csv(tmp_path / "invalid.csv", index=False)
    page.set_input_files("#import-files", [tmp_path / "ann.csv", tmp_path / "invalid.csv"])
    expect(page.locator("#message")).to_contain_text("ann.csv: 2 labels added, 1 already here, 1 conflict.")
    expect(page.locator("#message")).to_contain_text("invalid.csv was not imported: row 2 has x “left”")
    assert get_tile_labels(page) == ["a", "a", "b", '=c;"d"']
    click_button(page, "Use “b”")
    export_labels(page, tmp_path / "merged.csv")
    merged = read_labels(tmp_path / "merged.csv")
    assert (merged.label.tolist(), merged.note.tolist()) == (["a", "b", "b", '=c;"d"'], ["", "ann", "ann", "ann"])
    send_keys(page, "z", "z")
    assert (get_tile_labels(page), page.inner_text("#review")) == (["a", "a"], "")


def test_undo_keeps_a_later_label_of_another_tab(page, small_page_path, open_page):
    other = open_page(small_page_path)
    send_keys(page, "a", "1")
    expect(other.locator(".labelled").first).to_be_visible()
    send_keys(other, "2")
    expect(page.locator(".labelled .tag").first).to_have_text("b")
    send_keys(page, "z")
    assert get_tile_labels(page) == ["b"]
    expect(page.locator("#message")).to_contain_text("Kept 1 later change")


def test_click_selects_nothing_and_skip_keeps_a_label(page):
    send_keys(page, "1")
    page.locator(".tile").first.click()
    page.locator(".tile").last.click()
    send_keys(page, "2")
    assert get_tile_labels(page) == ["a", "b"]
    page.locator(".tile").first.click()
    send_keys(page, "s")
    assert get_tile_labels(page) == ["a", "b"]


def test_export_warns_about_labels_that_cannot_train(page, tmp_path):
    messages = []
    page.on("dialog", lambda dialog: messages.append(dialog.message))
    images = [key[0] for key in get_label_keys(page)]
    same_well = [index for index, image in enumerate(images) if image == images[0]]
    other_well = [index for index, image in enumerate(images) if image != images[0]]
    steps = [("1", [same_well[0], other_well[0]]), ("2", [same_well[1]]), ("2", [same_well[2]]), ("2", [other_well[1]])]
    for key, indices in steps:
        for index in indices:
            page.locator(".tile").nth(index).click()
            send_keys(page, key)
        export_labels(page, tmp_path / "labels.csv")
    expected = ["at least two classes", "“b” has one label", "“b” is labelled in one well"]
    assert [text in message for text, message in zip(expected, messages, strict=True)] == [True] * 3


def test_class_names_are_typed_in_a_row_and_validated(page):
    send_keys(page, "c")
    page.keyboard.type("no GFP\nsmall\naster\nnoGFP\n2-Sep\n")
    expect(page.locator("#message")).to_contain_text("“2-Sep” is read as a date")
    assert get_class_names(page) == ["a", "b", "no GFP", "small", "aster"]
    assert page.locator(".skipped, .labelled, .tile[aria-pressed=true]").count() == 0


def test_classes_are_renamed_merged_and_removed(labeled_study, open_page, tmp_path):
    page = open_page(labeled_study / "results/label.html")
    labels = pd.read_csv(labeled_study / "labels.csv").label
    first, second, third, fourth, *_ = names = get_class_names(page)
    rename_class(page, first, "renamed")
    rename_class(page, second, fourth.upper())
    page.get_by_label(f"Rename, merge or remove {third}").click()
    page.click("#class-remove")
    page.reload()
    assert get_class_names(page) == ["renamed", *names[3:]]
    send_keys(page, "2", "3", "4")  # the shortcuts of removed classes do nothing
    expected = labels[labels != third].replace({first: "renamed", second: fourth})
    assert export_classes(page, tmp_path) == [*expected, fourth]
    rename_class(page, "renamed", "other")
    send_keys(page, "z")
    assert get_class_names(page) == ["renamed", *names[3:]]


def test_labels_are_browsed_by_class_and_removed(labeled_study, open_page, tmp_path):
    page = open_page(labeled_study / "results/label.html")
    labels = pd.read_csv(labeled_study / "labels.csv").label
    page.select_option("#browse", "metaphase")
    rows = labels.index[labels == "metaphase"]
    assert get_tile_labels(page) == ["metaphase"] * len(rows)
    page.wait_for_function(f"() => [...document.querySelectorAll('.tile canvas')].every({HAS_BRIGHT_PIXELS})")
    page.locator(".tile").first.click()
    send_keys(page, "1", "x")
    assert export_classes(page, tmp_path) == labels.mask(labels.index == rows[-1], "anaphase").drop(rows[-2]).tolist()


def test_conflicting_rows_of_the_label_file_are_shown(study, study_page):
    labels = pd.read_csv(study / "labels.csv")[:5]
    pd.concat([labels, labels[:1].assign(label="b")]).to_csv(study / "labels.csv", index=False)
    reload_with_labels(study_page, study)
    click_button(study_page, "Conflicts")
    assert get_tile_labels(study_page) == [labels.label[0], "b"]
    send_keys(study_page, "ArrowRight", "x")
    assert export_classes(study_page, study) == labels.label.tolist()


def test_long_names_and_close_up_are_visible_with_16_classes(page):
    add_classes(page, *(f"a very long name of a phenotype, number {index}" for index in range(14)))
    send_keys(page, "3")
    expect(page.locator("#detail-view")).to_be_in_viewport(ratio=1)
    is_clipped = "texts => texts.some(text => text.scrollWidth > text.clientWidth)"
    assert not page.locator("#classes span, .tag").evaluate_all(is_clipped)
    assert page.get_by_role("button", name=re.compile(r"^unlabelled: .*\.tif, x \d+")).count() == QUERY_COUNT - 1


def test_keyboard_alone_labels_renames_browses_and_exports(page):
    def press_tab_until(selector, key="Shift+Tab"):
        for _ in range(25):
            send_keys(page, key)
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"{key} did not reach {selector}")

    send_keys(page, "1", "ArrowDown", "Space", "ArrowRight", "Space", "2")
    expect(page.locator(".tile.current")).to_be_focused()
    press_tab_until("#classes .edit")
    send_keys(page, "Enter", "k", "Enter")
    expect(page.get_by_label("Rename, merge or remove k")).to_be_focused()
    press_tab_until("#browse", "Tab")
    send_keys(page, "End", "Escape", "x")
    assert page.locator(".tag").all_text_contents() == ["removed", "k"]
    press_tab_until("#export")
    with page.expect_download() as download:
        send_keys(page, "Enter")
    assert pd.read_csv(download.value.path()).label.tolist() == ["a", "k"]
