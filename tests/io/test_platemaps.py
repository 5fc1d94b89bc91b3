import datetime
from contextlib import suppress

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medml.config.screen import Platemap
from medml.errors import MedmlError, MedmlWarning
from medml.io.platemaps.exclusions import read_exclusions
from medml.io.platemaps.join import join_platemap
from medml.io.platemaps.read import read_platemap

EXPECTED = pd.DataFrame(
    {
        "plate": "",
        "well": ["B02", "B03", "C02", "C03"],
        "gene": ["PLK1", "", "KIF11", "007"],
        "dose": ["0.5", "0", "1", "2"],
    }
)
GENES, DOSES = "|B,PLK1,|C,KIF11,007", "|B,0.5,0|C,1,2"
FORMATS = {
    "long": "well,gene,dose|B2,PLK1,0.5| b03,,0|C002,KIF11,1|C3,007,2",
    "titled": "Plate;7||gene;Well Position;dose|PLK1;B2;0,5|;B3;0|KIF11;C2;1|007;C3;2",
    "rows and columns": "Row,Col,gene,dose|B,2,PLK1,0.5|B,03,,0|3,2,KIF11,1|C,3,007,2",
    "wells by another name": "where,gene,dose|B2,PLK1,0.5|B3,,0|C2,KIF11,1|C3,007,2",
    "stacked": f"gene,2,3{GENES}||dose,02,03{DOSES}",
    "titles above": f"gene|,2,3{GENES}||dose:|,2,3{DOSES}",
    "side by side": "gene,2,3,,dose,2,3|B,PLK1,,,B,0.5,0|C,KIF11,007,,C,1,2",
    "transposed": "gene,B,C|2,PLK1,KIF11|3,,007||dose,B,C|2,0.5,1|3,0,2",
}


def write_text(path, text):
    path.write_text(text.replace("|", "\n"))
    return path


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in [line.split(",") for line in rows.split("|")] if isinstance(rows, str) else rows:
            sheet.append(row)
    workbook.save(path)
    return Platemap(path=path)


def create_well_keys(*keys):
    return pd.DataFrame([key.split() for key in keys], columns=["plate", "well"])


@pytest.fixture
def parse_platemap(tmp_path):
    return lambda text, **settings: read_platemap(Platemap(path=write_text(tmp_path / "map.csv", text), **settings))


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_gives_the_same_platemap(parse_platemap, format_name):
    pd.testing.assert_frame_equal(parse_platemap(FORMATS[format_name]), EXPECTED)


def test_sheets_with_different_variables_are_joined(tmp_path):
    settings = write_workbook(
        tmp_path / "map.xlsx", gene=",2,3" + GENES, dose=[[None, 2, 3], ["B", 0.5, 0], ["C", 1, 2]]
    )
    pd.testing.assert_frame_equal(read_platemap(settings), EXPECTED)


@pytest.mark.parametrize("format_name", ["long", "stacked"])
def test_sheets_with_the_same_variables_are_plates(tmp_path, format_name):
    platemap = read_platemap(
        write_workbook(tmp_path / "map.xlsx", BR01=FORMATS[format_name], BR02=FORMATS[format_name])
    )
    expected = pd.concat([EXPECTED.assign(plate="BR01"), EXPECTED.assign(plate="BR02")], ignore_index=True)
    pd.testing.assert_frame_equal(platemap, expected)


def test_barcodes_are_read_from_a_sheet_or_a_file(tmp_path):
    barcodes = "Assay_Plate_Barcode,Plate_Map_Name|007,one|7,one|1E05,two"
    one, two = "well,gene|A1,PLK1|A2,PLK1", "well,gene|A1,TP53|A2,TP53"
    (tmp_path / "layouts").mkdir()
    write_text(tmp_path / "layouts/one.txt", one.replace(",", "\t"))
    write_text(tmp_path / "layouts/two.csv", two)
    long_table = write_text(tmp_path / "long.csv", "layout,well,gene|one,A1,PLK1|one,A2,PLK1|two,A1,TP53|two,A2,TP53")
    for settings in (
        write_workbook(tmp_path / "long.xlsx", plates=barcodes, one=one, two=two),
        write_workbook(tmp_path / "grid.xlsx", one="gene,1,2|A,PLK1,PLK1", two="gene,1,2|A,TP53,TP53", plates=barcodes),
        Platemap(path=long_table, barcodes=write_text(tmp_path / "barcodes.csv", barcodes)),
        Platemap(path=tmp_path / "layouts", barcodes=tmp_path / "barcodes.csv"),
    ):
        platemap = read_platemap(settings).query("well == 'A02'")
        assert dict(zip(platemap["plate"], platemap["gene"], strict=True)) == {
            "007": "PLK1",
            "7": "PLK1",
            "1E05": "TP53",
        }
    with pytest.raises(MedmlError, match="layout 'three'"):
        read_platemap(Platemap(path=long_table, barcodes=write_text(tmp_path / "barcodes.csv", barcodes + "|8,three")))


def test_numeric_long_table_is_not_parsed_as_a_grid(parse_platemap):
    platemap = parse_platemap("well,gene,replicate,day,arm|A1,PLK1,1,2,A|A2,AR,1,2,B|A3,TP53,2,3,B")
    assert platemap["gene"].tolist() == ["PLK1", "AR", "TP53"]


def test_plate_names_are_compared_as_strings(parse_platemap):
    platemap = parse_platemap("code,pos,gene|007,A1,a|7,A1,b|1E05,A1,c", plate="code", well="pos")
    assert join_platemap(create_well_keys("7 A01", "1E05 A01", "007 A01"), platemap)["gene"].tolist() == ["b", "c", "a"]


def test_join_preserves_rows_and_warns_about_unmatched_wells(parse_platemap):
    cells = create_well_keys("p B03", "p H12", "p B02", "p B03").set_axis([9, 3, 5, 4])
    with pytest.warns(MedmlWarning) as caught:
        joined = join_platemap(cells, parse_platemap(FORMATS["long"]))
    pd.testing.assert_frame_equal(joined, cells.assign(gene=["", "", "PLK1", ""], dose=["0", "", "0.5", "0"]))
    assert [str(warning.message).split(": ")[1] for warning in caught] == ["p H12.", "p C02, p C03."]


def test_single_plate_map_is_broadcast_with_a_warning(parse_platemap):
    with pytest.warns(MedmlWarning, match="names the plate 'layout'. It was applied to the only one, 'p'"):
        join_platemap(create_well_keys("p A01"), parse_platemap("plate,well,gene|layout,A1,PLK1"))
    with pytest.warns(MedmlWarning, match="applied to every plate"):
        joined = join_platemap(create_well_keys("p A01", "q A01"), parse_platemap("plate,well,gene|layout,A1,PLK1"))
    assert joined["gene"].tolist() == ["PLK1", "PLK1"]


@pytest.mark.parametrize(
    ("name", "plates"),
    [("plate 01", ["Plate1", "Plate2"]), ("P1", ["day3_P1", "day3_P10"]), ("PlateA", ["PlateB", "PlateC"])],
)
def test_map_of_one_plate_is_not_broadcast(parse_platemap, name, plates):
    with pytest.raises(MedmlError, match="Plate names must be the same text"):
        join_platemap(pd.DataFrame({"plate": plates, "well": "A01"}), parse_platemap(f"plate,well,gene|{name},A1,PLK1"))


@pytest.mark.parametrize("keys", [("L1_a A01", "L1_b A01"), ("P1 A01", "P2 A01")])
def test_map_named_after_a_layout_is_broadcast(parse_platemap, keys):
    cells, platemap = create_well_keys(*keys), parse_platemap("plate,well,gene|L1,A1,PLK1")
    with pytest.warns(MedmlWarning, match="applied to every plate"):
        assert join_platemap(cells, platemap)["gene"].tolist() == ["PLK1", "PLK1"]


def test_join_without_any_match_raises(parse_platemap):
    with pytest.raises(MedmlError, match=r"\(7 A01, 8 A01\).*\(007 A01\)"):
        join_platemap(create_well_keys("007 A01"), parse_platemap("plate,well,gene|7,A1,a|8,A1,b"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well,gene|A1,a|a01,b", "more than once: A01"),
        ("well,gene|A1,a|A,b", "row 3, column 'well': 'A' is not a well"),
        ("well,gene|A1,a|,b", "row 3: the well is missing"),
        ("well,gene|A1,PLK1|A2,2-Sep", "row 3, column 'gene': '2-Sep' is a date"),
        ("gene,1,2|A,a,b|A,c,d", "row A twice"),
        ("gene,1,2|A,a,b|8,c,d|C,e,f", "'8' is not a row letter"),
        (",1,2|A,a,b||,1,2|A,c,d", "a second grid"),
        ("gene,dose|PLK1,1", "not a plate map"),
    ],
)
def test_invalid_platemap_raises_with_its_cause(parse_platemap, text, message):
    with pytest.raises(MedmlError, match=message):
        parse_platemap(text)


def test_date_among_names_raises_but_date_column_is_kept(tmp_path):
    day = datetime.date(2024, 9, 2)
    with pytest.raises(MedmlError, match=r"row 2, column 3 \(well A02\): '2024-09-02' is a date"):
        read_platemap(write_workbook(tmp_path / "map.xlsx", gene=[[None, 1, 2], ["A", "PLK1", day]]))
    platemap = read_platemap(
        write_workbook(tmp_path / "map.xlsx", plate1=[["well", "seeded"], ["A1", day], ["A2", day]])
    )
    assert set(platemap["seeded"]) == {"2024-09-02"}


def test_exclusion_list_is_parsed(tmp_path):
    path = write_text(tmp_path / "out.csv", "Plate,Well,Reason|007,a1,bubble|,B2,|8,,dried out")
    assert read_exclusions(path).to_numpy().tolist() == [
        ["007", "A01", "bubble"],
        ["", "B02", ""],
        ["8", "", "dried out"],
    ]
    assert read_exclusions(write_text(path, "plate,well,reason")).empty


def test_reference_platemap_with_row_column_and_well_columns(reference):
    platemap = read_platemap(Platemap(path=reference / "profiles/nf1_per_cell/platemap.csv"))
    assert platemap.set_index("well")["genotype"][["C06", "C07"]].tolist() == ["WT", "Null"]


GENE = st.sampled_from(["", "PLK1", "007", "1", "2", "B", "C3", "AR", "NA", "a b", "é", "row"])


@given(st.integers(2, 6).flatmap(lambda n: st.lists(st.lists(GENE, min_size=n, max_size=n), min_size=1, max_size=5)))
def test_grid_and_long_table_give_the_same_platemap(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "map.csv"
    rows = dict(zip("ABCDE", rows, strict=False))
    expected = [[f"{row}{column + 1:02}", gene] for row in rows for column, gene in enumerate(rows[row])]
    grid = [["gene", *map(str, range(1, len(rows["A"]) + 1))], *([row, *rows[row]] for row in rows)]
    for table in (grid, [["well", "gene"], *expected]):
        platemap = read_platemap(Platemap(path=write_text(path, "|".join(map(",".join, table)))))
        assert platemap[["well", "gene"]].to_numpy().tolist() == expected


CELL = st.sampled_from(["", "well", "plate", "row", "col", "layout", "A", "B", "1", "2", "A1", "b02", '"', "#", ";"])


@pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
@given(st.lists(st.lists(CELL | st.text(max_size=3), max_size=4), max_size=5))
def test_arbitrary_file_parses_or_raises_medml_error(tmp_path_factory, rows):
    path = write_text(tmp_path_factory.getbasetemp() / "map.csv", "|".join(map(",".join, rows)))
    with suppress(MedmlError):
        platemap = read_platemap(Platemap(path=path))
        assert list(platemap)[:2] == ["plate", "well"]
        assert not platemap.duplicated(["plate", "well"]).any()


def test_map_that_names_its_plate_applies_to_no_other(parse_platemap):
    with pytest.warns(MedmlWarning) as caught:
        joined = join_platemap(create_well_keys("P1 A01", "P2 A01"), parse_platemap("plate,well,gene|P1,A1,PLK1"))
    assert joined["gene"].tolist() == ["PLK1", ""]
    assert "does not describe plate P2" in str(caught[0].message)
