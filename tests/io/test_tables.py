import csv
import gzip
import io
import re
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medml.errors import MedmlError, MedmlWarning
from medml.io.tables import delimited
from medml.io.tables.columns import find_column
from medml.io.tables.number_parsing import parse_numbers, parse_numeric_column
from medml.io.tables.sheets import read_sheets
from tests.tables import read_table

pytestmark = pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")

ROWS = [["id", "Größe µm", "class"], ["007", "1.5", "café"], ["7", "2", "None"], ["1E05", "-3.25", "a b"]]
CLEAN_CSV = "".join(",".join(row) + "\n" for row in ROWS)
QUOTED_CSV = "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS)
DIALECTS = {
    "clean": CLEAN_CSV.encode(),
    "bom": CLEAN_CSV.encode("utf-8-sig"),
    "utf-16": CLEAN_CSV.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN_CSV.replace("\n", "\r\n").encode("cp1252"),
    "cr": CLEAN_CSV.replace("\n", "\r").encode(),
    "semicolons": CLEAN_CSV.replace(",", ";").encode("utf-8-sig"),
    "sep line": ("sep=;\n" + CLEAN_CSV.replace(",", ";")).encode(),
    "gzip": gzip.compress(CLEAN_CSV.encode()),
    "no last line end": CLEAN_CSV.rstrip().encode(),
    "decomposed": CLEAN_CSV.replace("é", "e\u0301").encode(),
    "spaces": CLEAN_CSV.replace(",", "\u00a0, ").encode(),
    "quotes": QUOTED_CSV.encode(),
    "spaces before quotes": QUOTED_CSV.replace(",", ", ").encode(),
    "titles": ("Screen 4\nExported,2024-01-02\n\n" + CLEAN_CSV).encode(),
    "comments": ("# made by hand\n" + CLEAN_CSV + "# end\n").encode(),
    "empty rows and columns": "".join(f",{line},,\n,,,,,\n  \n" for line in CLEAN_CSV.splitlines()).encode(),
    "groups of columns": (",shape,shape\n" + CLEAN_CSV).encode(),
    "units": CLEAN_CSV.replace("class\n", "class\n,[µm],\n").encode(),
    "total": (CLEAN_CSV + "Total,0.25,\n").encode(),
}


def get_cells(frame):
    return [list(frame), *frame.to_numpy().tolist()]


@pytest.fixture
def write_csv(tmp_path):
    def write_file(data):
        (tmp_path / "table.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / "table.csv"

    return write_file


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_cells(write_csv, dialect):
    assert get_cells(read_table(write_csv(DIALECTS[dialect]))) == ROWS


def test_encoding_is_detected_from_a_late_non_ascii_byte(write_csv):
    text = "id,name\n" + "s1,plain\n" * 40_000 + "s2,Müller\n"
    with pytest.warns(MedmlWarning, match="Western European"):
        assert read_table(write_csv(text.encode("cp1252")))["name"].iloc[-1] == "Müller"


def test_unnamed_column_is_named_by_index(write_csv):
    assert get_cells(read_table(write_csv("id,x,\na,1,note\nb,2,\n")))[:2] == [
        ["id", "x", "column_3"],
        ["a", "1", "note"],
    ]


def test_r_row_names_and_unquoted_na_are_parsed(write_csv):
    table = read_table(write_csv('"x"\t"kind"\n"a"\t1\tNA\n"b"\t2\t"NA"\n'))
    assert get_cells(table) == [["column_1", "x", "kind"], ["a", "1", ""], ["b", "2", "NA"]]


def test_unquoted_na_is_missing_in_every_position(write_csv):
    cells = ["NA", "N", "NAN", "NA_and_a_long_suffix", "7", "DNA", "NA"]
    table = read_table(write_csv('"id",' + ",".join("abcdefg") + "\n" + f'"s",{",".join(cells)}\n' * 3))
    assert get_cells(table)[1:] == [["s", "", *cells[1:-1], ""]] * 3


def test_xlsx_with_title_and_merged_cells_is_parsed(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "Read me"
    sheet = workbook.create_sheet("data")
    for row in (["A title"], [], ["id", "dose", "gene"], ["007", 7.0, "PLK1"], [12345678901, 0.25], ["c", 1, True]):
        sheet.append(row)
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("C4:C5")
    workbook.save(tmp_path / "t.xlsx")
    expected = [["id", "dose", "gene"], ["007", "7", "PLK1"], ["12345678901", "0.25", "PLK1"], ["c", "1", "TRUE"]]
    assert get_cells(read_table(tmp_path / "t.xlsx")) == expected


def test_workbook_without_text_is_parsed(tmp_path):
    pd.DataFrame([[400, 410], [0.5, 2]]).to_excel(tmp_path / "t.xlsx", index=False, header=False)
    assert parse_numbers(read_sheets(tmp_path / "t.xlsx")[0])[0].tolist() == [[400, 410], [0.5, 2]]


def test_concatenated_gzip_members_are_one_table(write_csv):
    assert get_cells(read_table(write_csv(gzip.compress(b"id,x\na,1\n") + gzip.compress(b"b,2\n"))))[2] == ["b", "2"]


def test_ods_is_parsed(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="data">{rows}</table:table>')
    assert get_cells(read_table(tmp_path / "t.ods")) == ROWS


def test_parquet_keeps_its_index_and_long_integers(tmp_path):
    frame = pd.DataFrame({"x": [0.1, np.nan], "code": [2**60 + 1, 3], "kind": pd.Categorical(["u", None])}, ["a", "b"])
    frame.rename_axis("id").to_parquet(tmp_path / "t.parquet")
    expected = [["id", "x", "code", "kind"], ["a", "0.1", str(2**60 + 1), "u"], ["b", "", "3", ""]]
    assert get_cells(read_table(tmp_path / "t.parquet")) == expected


def test_parquet_keeps_a_range_index(tmp_path):
    pd.DataFrame({"x": [0.5, 1.5]}, pd.RangeIndex(101, 105, 2, name="id")).to_parquet(tmp_path / "t.parquet")
    assert get_cells(read_table(tmp_path / "t.parquet")) == [["id", "x"], ["101", "0.5"], ["103", "1.5"]]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_quoted_line_breaks_do_not_count_as_rows(write_csv, newline):
    rows = [["id", "x", "note"], *([f"s{row}", str(row), "two\r\nlines" if row % 2 else ""] for row in range(12))]
    text = "".join(f'{name},{x},"{note}"'.removesuffix(',""') + newline for name, x, note in rows)
    assert get_cells(read_table(write_csv(text))) == rows
    with pytest.raises(MedmlError, match="row 14 has more cells"):
        read_table(write_csv(f"{text}s12,1,big,round{newline}"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"id,x\n", "no rows below its header"),
        (b"id,x,x\na,1,2\n", "more than one column called x"),
        (b"id,x\na,1\nb,2,5\nc,3\n", "row 3 has more cells than the header"),
        (b"id,name\na,big\nb,big, round\nc,small\n", "row 3 has more cells than the header"),
        (b'id,x\na,"1\nb,2\nc,3\n', "quote"),
        (b'id,x,y\na,"1,2\nb,2,3\n', "quote"),
        (gzip.compress(CLEAN_CSV.encode())[:-12], "corrupt or truncated"),
        (b"PK\x03\x04 no workbook", "cannot be read as a workbook"),
        (b"PAR1\x15 cut short", "cannot be read as Parquet"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not text"),
    ],
)
def test_malformed_file_raises_with_its_cause(write_csv, data, message):
    with pytest.raises(MedmlError, match=message):
        read_table(write_csv(data))


def test_size_limits_are_checked_before_allocation(write_csv, tmp_path, monkeypatch):
    with write_csv("id,x\n").open("ab") as file:
        file.truncate(delimited.MAX_BYTES + 1)  # a sparse file
    with pytest.raises(MedmlError, match="limit is 4 GB"):
        read_table(tmp_path / "table.csv")
    for newline in "\n\r":
        with pytest.raises(MedmlError, match=r"20,00. rows of 30,001 columns"):
            read_table(write_csv("x," * 30_000 + f"{newline}1" * 20_000))

    workbook = openpyxl.Workbook()
    for row in range(1000, 40_001, 1000):
        workbook.active[f"A{row}"] = workbook.active[f"XFD{row}"] = 1
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(MedmlError, match=r"span 655,360,000 cells.* limit for a workbook is 50,000,000"):
        read_table(tmp_path / "t.xlsx")

    monkeypatch.setattr(delimited, "MAX_BYTES", 100_000)
    with pytest.raises(MedmlError, match="too large"):
        read_table(write_csv(gzip.compress(b"1,2\n" * 100_000)))


def test_formatting_and_whitespace_cells_do_not_enlarge_a_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["id", "x"], ["a", 1], ["b", 2]):
        workbook.active.append(row)
    workbook.active["XFD1048576"].number_format = "0.00"
    workbook.active["A1048576"] = " "
    workbook.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").to_dict("list") == {"id": ["a", "b"], "x": ["1", "2"]}


def test_workbook_without_a_dimension_has_the_same_limit(tmp_path):
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in [[1] * 10_000] + [[1]] * 5000:
        sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(MedmlError, match="span 50,010,000 cells"):
        read_table(tmp_path / "t.xlsx")


@settings(deadline=None)
@given(st.lists(st.lists(st.text('ab1é,"\r\n', max_size=20), min_size=1, max_size=4), max_size=5), st.booleans())
def test_cells_equal_those_of_the_csv_module(tmp_path_factory, rows, quotes_all):
    rows = [["x", "y"], *rows]
    csv.writer(stream := io.StringIO(), quoting=csv.QUOTE_ALL if quotes_all else csv.QUOTE_MINIMAL).writerows(rows)
    (path := tmp_path_factory.getbasetemp() / "random.csv").write_bytes(b"id\r\n" + stream.getvalue().encode())
    cells = delimited.read_delimited(path, is_gzipped=False).cells
    assert cells.strings[cells.line_starts[1] :].to_pylist() == [cell for row in rows for cell in row]
    assert np.diff(cells.line_starts[1:]).tolist() == list(map(len, rows))


def test_find_column_ignores_case_and_punctuation():
    names = ["Well Position", "Image_Metadata_Plate", "GENE", "gene"]
    found = [find_column(names, name) for name in ("well_position", "plate", "gene", "well")]
    assert found == ["Well Position", "Image_Metadata_Plate", "gene", None]


def parse_cells(*text):
    return parse_numeric_column(pd.DataFrame({"dose": text}), "dose", "map.csv").tolist()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (["1.5", "-2e3", "+.5", "NA", "", "n/a"], [1.5, -2000, 0.5, np.nan, np.nan, np.nan]),
        (["0,5", "1,234", "1,5E-03"], [0.5, 1.234, 0.0015]),
        (["0.5", "1,234", "1,234,567.5"], [0.5, 1234, 1234567.5]),
        (["1.234,5", "1.234", "12 345"], [1234.5, 1234, 12345]),
        (["−2", "１２", "1'234.5"], [-2, 12, 1234.5]),
    ],
)
def test_localized_numbers_are_parsed(text, values):
    np.testing.assert_array_equal(parse_cells(*text), values)


@pytest.mark.parametrize("text", [["1,234", "5"], ["1.234", "0,5"], ["1,234", "0,5", "0.5"]])
def test_ambiguous_separator_raises(text):
    with pytest.raises(MedmlError, match="234' thousands or a fraction"):
        parse_cells(*text)


@pytest.mark.parametrize(
    "text", ["high", "1,2,3", "0x1F", "1_000", "5 mg", "e5", "1e", "1e+", "1.2.3", "-.e1", "0.12345678:"]
)
def test_non_numeric_cell_raises_with_its_row(text):
    with pytest.raises(MedmlError, match=re.escape(f"map.csv, data row 2: '{text}' in column 'dose'")):
        parse_cells("1", text)


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=20))
def test_floats_are_read_exactly(values):
    assert parse_cells(*map(repr, values)) == values


def test_long_literals_are_rounded_like_python_floats():
    rng = np.random.default_rng(0)
    mantissas = [*rng.integers(1, 10 ** rng.integers(1, 19, 20_000)).tolist(), *range(2**53, 2**53 + 50), 10**19 + 1]
    ties = [f"{2**50 + index}.{fraction}" for index in range(9) for fraction in (124, 125, 126, 375)]
    texts = [f"{mantissa}e{rng.integers(-25, 25)}" for mantissa in mantissas] + list(map(str, mantissas))
    texts += [f"-0.{'0' * (mantissa % 5)}{mantissa}" for mantissa in mantissas] + [f"{2**52 + 1}.5", *ties]
    assert parse_cells(*texts) == list(map(float, texts))


@given(st.lists(st.text("019.,eE+- '", max_size=7), min_size=1, max_size=4))
def test_arbitrary_numerals_parse_or_raise_medml_error(text):
    with suppress(MedmlError):
        assert len(parse_cells(*text)) == len(text)
