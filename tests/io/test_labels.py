from pathlib import Path

import pytest

from medml.config.load import validate_config
from medml.errors import MedmlError, MedmlWarning
from medml.io.labels.field_finder import FieldFinder
from medml.io.labels.history import archive_label_file, describe_unused_label_file
from medml.io.labels.read import read_labels
from medml.io.labels.sheet import read_label_sheet
from medml.schema.fields import FieldRecord, Source


@pytest.fixture
def parse_labels(tmp_path):
    def write_and_read(text):
        (tmp_path / "labels.csv").write_text(text)
        return read_labels(tmp_path / "labels.csv")

    return write_and_read


def test_windows_export_with_decimal_commas_is_parsed(parse_labels):
    table = parse_labels("Labels;plate 7\n\nPlate;Class;Y;X;Image\n007;None;2,5;10;p1\\a.tif\n7;01;3;11,25;p1\\b.tif\n")
    assert list(table) == ["image", "x", "y", "label", "Plate"]
    assert table.to_numpy().tolist() == [["p1/a.tif", 10, 2.5, "None", "007"], ["p1/b.tif", 11.25, 3, "01", "7"]]


def test_absent_positions_are_nan(parse_labels):
    assert parse_labels("image,label\na.png,round\n")[["x", "y"]].isna().all(axis=None)


def test_class_name_variants_are_merged(parse_labels):
    with pytest.warns(MedmlWarning, match="'pro Phase' as 'prophase'"):
        assert set(parse_labels("image,label\na,prophase\nb,pro Phase\nc,prophase\n")["label"]) == {"prophase"}


def test_unlabelled_rows_are_dropped_with_a_warning(parse_labels):
    with pytest.warns(MedmlWarning, match="1 rows .* row 3"):
        assert parse_labels("image,label\na,round\nb,\nc,None\n")["label"].tolist() == ["round", "None"]


def test_na_is_a_class_with_a_warning(parse_labels):
    with pytest.warns(MedmlWarning, match="'NA' was taken as a class"):
        assert parse_labels("image,label\na,EU\nb,NA\n")["label"].tolist() == ["EU", "NA"]


@pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("image;x;y;label\na;1,125;2;round\nb;3,5;04;\n", [["1.125", "2"], ["3.5", "04"]]),
        ('image,x,y,label\na,"1,125",2.5,round\nb,3,4,\n', [["1125", "2.5"], ["3", "4"]]),
    ],
)
def test_label_sheet_rewrites_commas_as_the_reader_parses_them(tmp_path, text, expected):
    (tmp_path / "labels.csv").write_text(text)
    sheet = read_label_sheet(tmp_path / "labels.csv", [], "auto")
    assert [row[1:3] for row in sheet.rows] == expected
    assert sheet.keys == [("a", "", "", *map(float, expected[0])), None]


def test_label_sheet_without_a_file_has_only_columns():
    sheet = read_label_sheet(None, ["time"], "auto")
    assert (sheet.columns, sheet.rows, sheet.keys) == (["image", "time", "x", "y", "label", "suggested"], [], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,x,y,lable\na,1,2,round\n", "no column 'label'. Did you mean 'lable'"),
        ("image,x,label\na,1,round\n", "no column 'y'"),
        ("image,x,y,label\na,1,2,round\n\nb,left,2,round\n", "row 4: x is 'left'"),
        ("image,x,y,label\na,1,,round\n", "row 2: y is ''"),
        ("image,label\na,round\n,flat\n", "row 3: a label has no image"),
        ("image,label\na,0\nb,2-Jan\n", "row 3, column 'label': '2-Jan' is a date"),
    ],
)
def test_invalid_label_file_raises_with_its_cause(parse_labels, text, message):
    with pytest.raises(MedmlError, match=message):
        parse_labels(text)


def test_replaced_label_file_is_reported_and_saved(tmp_path):
    path = tmp_path / "labels.csv"

    def archive_rows(*rows):
        path.write_text("\n".join(["image,x,y,label", *rows]))
        return archive_label_file(path, path, tmp_path / "state", tmp_path / "backup")

    assert archive_rows("a,1,2,round", "a,5,5,flat") == ""
    assert archive_rows("a,5,5,flat", "a,1,2,round", "b,1,2,flat") == ""
    expected = path.read_text()
    assert "has 2 labels, and lacks or changes 2 of the 3" in archive_rows("a,1,2,round", "a,5,5,round")
    assert (tmp_path / "backup/labels.csv").read_text() == expected
    assert archive_rows("a,1,2,round", "a,5,5,round") == ""


def test_unused_label_file_gets_a_hint(tmp_path):
    def get_hint(**images):
        config = validate_config({"images": {"path": ".", **images}}, tmp_path, "config.yaml")
        return describe_unused_label_file(config, tmp_path)

    assert get_hint() == ""
    (tmp_path / "labels.csv").touch()
    assert "labels.csv is beside the config but is not used" in get_hint()
    assert get_hint(labels="labels.csv") == ""


@pytest.mark.parametrize(("image", "query"), [("movie.tif", "movie"), ("t{}/dna.tif", "/data/t{}/dna.tif")])
def test_each_of_many_frames_is_found(image, query):
    times = list(map(str, range(5000)))
    sources = [Source(image.format(time), "", "", "", "", {}) for time in times]
    records = [
        FieldRecord(source.image, "", "", "", time, source, 0) for source, time in zip(sources, times, strict=True)
    ]
    finder = FieldFinder(records, map(query.format, times), Path("/data"))
    assert [finder.find_field(query.format(time), "", f"0{time}") for time in times] == records
