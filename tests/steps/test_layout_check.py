"""The check of a layout against the pixels of real images, under names that do not explain them."""

import pytest

from medml.cli.init import init_study
from medml.config.images import Images
from medml.errors import MedmlError
from medml.io.layouts import scan_images
from medml.io.layouts.pattern_inference import AmbiguousLayoutError
from medml.steps.layout_check import validate_layout


def link_images(reference, name, directory, template):
    """Name consecutive files with the same `pair`, and alternate their `member` and `stain`."""
    for index, path in enumerate(sorted(reference.glob(f"*/{name}/images/*"))[:40]):
        values = {"index": index, "pair": index // 2, "member": index % 2, "stain": ("actin", "dna")[index % 2]}
        link = directory / (template.format(**values) + path.suffix)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)


def count_validated_fields(path, **settings):
    images = Images(path=path, **settings)
    sources = scan_images(images).sources
    validate_layout(images, sources)
    return len(sources)


@pytest.mark.parametrize(
    ("name", "template", "message"),
    [
        ("neuroblastoma_cells", "im{pair}_{member}", "the same nuclei"),
        ("hacat_movie", "{index:03}", "the same nuclei"),
        ("bbbc039", "{stain}/{pair}", "different objects"),
    ],
)
def test_pixels_that_contradict_the_names_stop_the_run(reference, tmp_path, name, template, message):
    link_images(reference, name, tmp_path, template)
    with pytest.raises(AmbiguousLayoutError, match=message):
        count_validated_fields(tmp_path)
    assert count_validated_fields(tmp_path, pattern="none") == 40


@pytest.mark.parametrize(
    ("name", "template", "expected"),
    [
        ("neuroblastoma_cells", "{stain}/{pair}", 20),
        ("bbbc039", "im{pair}_{member}", 40),
        ("mitocheck_crops", "im{pair}_{member}", 40),
    ],
)
def test_pixels_that_agree_with_the_names_pass(reference, tmp_path, name, template, expected):
    link_images(reference, name, tmp_path, template)
    assert count_validated_fields(tmp_path) == expected


@pytest.mark.parametrize("name", ["autofoci", "coelho2009_u2os", "dsb2018_fluo", "kromp_nuclei", "mitocheck_crops"])
def test_unrelated_images_are_a_field_each(reference, name):
    directory = reference / "images" / name / "images"
    assert count_validated_fields(directory) == len(list(directory.iterdir()))


def test_channels_of_one_field_among_unrelated_images_stop_the_run(reference):
    directory = reference / "images" / "spots" / "images"
    with pytest.raises(AmbiguousLayoutError, match=r"field1_dna\.tif and field1_h2ax\.tif") as raised:
        count_validated_fields(directory)
    (source,) = scan_images(Images(path=directory, pattern=raised.value.pattern)).sources
    assert source.files == {"dna": ["field1_dna.tif"], "h2ax": ["field1_h2ax.tif"]}


def test_init_leaves_an_ambiguous_pattern_to_the_user(reference, tmp_path, monkeypatch):
    link_images(reference, "neuroblastoma_cells", tmp_path / "images", "im{pair}_{member}")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MedmlError, match="needs one answer"):
        init_study(tmp_path / "images")
    text = (tmp_path / "config.yaml").read_text()
    assert "# pattern: '_(?P<channel>\\d+)" in text
    assert "# channels: {dna: '1'" in text
