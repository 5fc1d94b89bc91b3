"""The files that expression and proteomics tools write."""

import gzip

import numpy as np
import pandas as pd
import pytest

from medml.config.tables import Table
from medml.errors import MedmlError, MedmlWarning
from medml.io.feature_tables.annotations import build_feature_annotations
from medml.io.feature_tables.counts import find_counts
from medml.io.feature_tables.read import load_feature_table
from medml.io.matrices import read_matrix
from medml.io.tables.names import match_names
from tests.expression import format_series_matrix

pytestmark = pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
VALUES = pd.DataFrame([[1.5, 2, 3], [4, 5, 6]], ["p1", "p2"], ["s1", "s2", "s3"])


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, name="table.txt"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text.replace("|", "\n").replace("~", "\t"))
        return path

    return write_text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("GEO series matrix", format_series_matrix(VALUES, [])),
        ("GCT", "#1.2|2~3|Name~Description~s1~s2~s3|p1~7~1.5~2~3|p2~8~4~5~6"),
        ("GCT", "#1.3|2~3~1~1|id~rank~s1~s2~s3|dose~na~1~2~3|p1~1~1.5~2~3|p2~0~4~5~6"),
        ("GCT", "#1.3|2~3~0~0|id~s1~s2~s3|p1~1.5~2~3|p2~4~5~6"),
        (
            "featureCounts",
            '# Program:featureCounts v2; Command:"featureCounts" "-a" "a,b.gtf"|'
            "Geneid~Chr~Start~End~Strand~Length~s1~s2~s3|p1~1;1~5;9~7;11~+;+~6~1.5~2~3|p2~2~1~9~-~9~4~5~6",
        ),
        (
            "MaxQuant",
            "Protein IDs~Score~Intensity~Intensity s1~LFQ intensity s1~LFQ intensity s2~LFQ intensity s3~Reverse"
            "|p1~9~9~9~1.5~2~3~|REV__p~9~9~9~9~9~9~+|p2~9~9~9~4~5~6~",
        ),
        ("MaxQuant", "Protein.IDs,Peptides.s1,Intensity.s1,Intensity.s2,Intensity.s3|p1,9,1.5,2,3|p2,9,4,5,6"),
        ("MaxQuant", "LFQ intensity s1,LFQ intensity s2,LFQ intensity s3,Protein IDs|1.5,2,3,p1|4,5,6,p2"),
        (
            "FragPipe",
            "Protein ID~s1 Spectral Count~s1 Unique Intensity~s1 Intensity~s2 Intensity~s3 Intensity"
            "|p1~9~9~1.5~2~3|p2~9~9~4~5~6",
        ),
        (
            "FragPipe",
            "protein_id,s1_spectral_count,s1_intensity,s1_max_lfq_intensity,s2_max_lfq_intensity,s3_max_lfq_intensity"
            "|p1,9,9,1.5,2,3|p2,9,9,4,5,6",
        ),
        ("MaxQuant", "gene_names,protein_i_ds,intensity_s1,intensity_s2,intensity_s3|A,p1,1.5,2,3|B,p2,4,5,6"),
        (
            "Affymetrix MAS5",
            "Descriptions~s1_Signal~s1_Detection~s2_Signal~s3_Signal~Probe Set Name|a~1.5~P~2~3~p1|b~4~A~5~6~p2",
        ),
        (
            "Illumina GenomeStudio",
            "ProbeID~s1.AVG_Signal~s1.Detection Pval~s2.AVG_Signal~s2.Detection Pval~s3.AVG_Signal~s3.BEAD_STDERR"
            "|p1~1.5~0~2~0~3~0|p2~4~0~5~0~6~0",
        ),
        (
            "Affymetrix MAS5",
            "Probe~s1_Signal~s1_Detection~s2_Signal~s2_Detection p-value~s3_Signal|p1~1.5~P~2~0~3|p2~4~A~5~0~6",
        ),
    ],
    ids=lambda value: value[:12],
)
def test_formats_give_the_same_samples_without_settings(write_file, name, text):
    table = load_feature_table(Table(path=write_file(text)))
    assert table.table_format.name == name
    assert table.samples.metadata["id"].tolist() == ["s1", "s2", "s3"]
    assert table.samples.features.to_dict("list") == VALUES.T.to_dict("list")


def test_geo_characteristics_are_matched_by_name_not_by_line(tmp_path):
    lines = [
        ["disease state: case", "age: 51", "disease state: control"],
        ["age: 40", "disease state: case: severe", ""],
    ]
    (path := tmp_path / "GSE1.txt.gz").write_bytes(gzip.compress(format_series_matrix(VALUES, lines).encode()))
    samples = load_feature_table(Table(path=path, label="disease state", features=["age"])).samples
    assert samples.metadata["label"].tolist() == ["case", "case: severe", "control"]
    np.testing.assert_equal(samples.features["age"].to_numpy(), [40, 51, np.nan])


def test_series_matrix_without_values_is_a_sample_sheet(write_file):
    series = write_file(format_series_matrix(VALUES[:0], [["type: a", "type: b", "type: a"]]), "series.txt")
    with pytest.raises(MedmlError, match="supplementary file"):
        load_feature_table(Table(path=series))
    counts = write_file("gene,biopsy.1,biopsy.0|g1,1,2|g2,3,4")
    table = load_feature_table(Table(path=counts, samples_in="columns", sample_sheet=series, label="type"))
    assert table.samples.metadata["label"].tolist() == ["b", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_series_matrix(VALUES, []).removesuffix("!series_matrix_table_end\n"), "truncated"),
        ("#1.2|3~2|Name~Description~s1~s2|p1~x~1~2|p2~y~4~5", "declares 3 features"),
        ("N_unmapped~5~5~5|N_noFeature~1~9~1|g1~7~0~7", "their directory"),
        ("ENSG00000000003~5~7|ENSG00000000005~1~9", "no row of sample names"),
        ("gene,a_count,a_tpm,b_count,b_tpm|g1,1,2,3,4|g2,1,2,3,4", r"sample_pattern: '\(\.\+\)_count'"),
        ("gene,x a,x b,y a,y b|" + "|".join(f"g{i},{i}00,{i}01,0.{i},0.{i}" for i in range(1, 30)), "several columns"),
        ("gene,s1,s2,s3,s4,mass|" + "|".join(f"g{i},{i},{i},{i},{i},{i * 7 % 5}" for i in range(30)), "unlike.*mass"),
        ("gene,a,b,a sd,b sd|" + "|".join(f"g{i},{i}.5,{i}.7,{i * 7 % 5}.1,{i % 9}.3" for i in range(30)), "several"),
        ("A1BG~57~12|A2M~1~9", "no row of sample names"),
        ("gene,a,b|g1,904,1.395|g2,0,12|g3,1.020,7", "row 4, column 2: is '1.020' thousands"),
        ("a,b,c|" + "|".join(f"{i * 7 % 30},{i * 7 % 30 + 1},5" for i in range(30)), "no column of feature names"),
    ],
    ids=range(11),
)
def test_unknown_or_damaged_layouts_raise(write_file, text, message):
    with pytest.raises(MedmlError, match=message):
        load_feature_table(Table(path=write_file(text), samples_in="columns"))


def test_sample_pattern_selects_and_names_samples(write_file):
    path = write_file("gene,a_count,a_tpm,b_count,b_tpm|g1,1,2,3,4|g2,5,6,7,8")
    samples = load_feature_table(Table(path=path, sample_pattern="(.+)_tpm")).samples
    assert samples.features.set_axis(samples.metadata["id"]).to_dict() == {
        "g1": {"a": 2, "b": 4},
        "g2": {"a": 6, "b": 8},
    }
    with pytest.raises(MedmlError, match="matches no whole column"):
        load_feature_table(Table(path=path, sample_pattern="tpm"))


def test_factorial_names_and_statistics_columns(write_file):
    rows = "|".join(f"g{i},{i},{i + 1},{2 * i},{i},0.01,2" for i in range(30))
    path = write_file(f"gene,P1_tumor,P1_normal,P2_tumor,P2_normal,padj,logFC|{rows}")
    assert len(load_feature_table(Table(path=path, samples_in="columns")).samples) == 4


def test_star_directory_uses_the_strand_with_the_reads(write_file):
    write_file("N_unmapped~9~9~9|N_noFeature~1~900~1|g1~100~2~98|g2~50~1~49", "star/b_ReadsPerGene.out.tab")
    write_file("log", "star/b_Log.final.out")
    path = write_file("N_unmapped~9~9~9|N_noFeature~1~900~1|g2~20~0~20|g1~10~1~9", "star/a_ReadsPerGene.out.tab")
    table = load_feature_table(settings := Table(path=path.parent))
    assert table.samples.metadata["id"].tolist() == ["a", "b"]
    assert table.samples.features.to_dict("list") == {"g2": [20, 49], "g1": [9, 98]}
    assert find_counts(table, settings).all()


def test_thousands_points_in_count_files_require_a_setting(write_file):
    directory = write_file("g1~904|g2~1.395|g3~12|g4~2.000", "htseq/a.counts").parent
    with pytest.raises(MedmlError, match=r"row 2, column 2: is '1\.395' thousands"):
        load_feature_table(Table(path=directory))
    features = load_feature_table(Table(path=directory, decimal="comma")).samples.features
    assert features.to_numpy().tolist() == [[904, 1395, 12, 2000]]


def test_three_decimals_among_zeros_are_fractions(write_file):
    path = write_file("gene,a,b|g1,0,1.395|g2,0,12.250|g3,1.020,0")
    assert load_feature_table(Table(path=path, samples_in="columns")).samples.features["g1"].tolist() == [0, 1.395]


@pytest.mark.parametrize(
    ("text", "message"), [("g1~1|g2~|g3~7", "row 2, column 2: '' is not a count"), ("g1~1|g2~5", "Only one .* g3")]
)
def test_damaged_count_file_raises_with_its_cause(write_file, text, message):
    write_file("g1~1|g2~5|g3~7", "htseq/a.counts")
    with pytest.raises(MedmlError, match=message):
        load_feature_table(Table(path=write_file(text, "htseq/b.counts").parent))


def test_title_above_the_header_of_a_platform_is_skipped(write_file):
    path = write_file("!platform_table_begin|Report|ID~Title~Gene symbol|1_at~kinase~PLK1|!platform_table_end")
    assert build_feature_annotations(["1_at"], pd.DataFrame(), path)["symbol"].tolist() == ["PLK1"]


@pytest.mark.parametrize("text", ["gene,a,b|g1,1,2|__no_feature,5,6|__ambiguous,1,1", "id,g1,N_unmapped|a,1,5|b,2,6"])
def test_summary_counts_are_no_features(write_file, text):
    settings = Table(path=write_file(text), samples_in="columns" if text.startswith("gene") else "rows")
    assert load_feature_table(settings).samples.features.to_dict("list") == {"g1": [1, 2]}


def test_trackmate_header_rows(write_file):
    text = "LABEL,ID,TRACK_ID,FRAME,AREA|Label,Spot ID,Track ID,Frame,Area|Label,Spot ID,Track ID,Frame,Area|,,,,(px^2)"
    samples = load_feature_table(Table(path=write_file(text + "|ID5,5,0,0,8.5|ID9,9,0,1,7"))).samples
    assert samples.features.to_dict("list") == {"AREA": [8.5, 7]}


def test_rewritten_names_match_only_one_to_one():
    names = ["WT.1", "X24h_1", "bam/KO_1.sorted.bam", "a.b", "X7", "S1.1", "007"]
    targets = ["24h_1", "WT-1", "KO_1", "a-b", "a b", "X7", "7", "S11"]
    assert match_names(names, targets).tolist() == [1, 0, 2, -1, 5, -1, -1]


def test_annotations_come_from_the_table_and_from_a_file(write_file):
    table = load_feature_table(Table(path=write_file("#1.2|2~2|Name~Description~a~b|1_at~TP53~1~2|2_at~na~4~5")))
    assert build_feature_annotations(["1_at", "2_at"], table.feature_annotations, None)["symbol"].tolist() == [
        "TP53",
        "",
    ]
    genes = write_file("title,Gene Symbol,probe|t,MYC,2_at|u,---,3_at", "genes.csv")
    annotations = build_feature_annotations(["X2_at", "X3_at"], pd.DataFrame(), genes)
    assert annotations.to_numpy().tolist() == [["X2_at", "MYC", "t"], ["X3_at", "", "u"]]
    with pytest.raises(MedmlError, match="no column"):
        build_feature_annotations(["other"], pd.DataFrame(), genes)


@pytest.mark.parametrize(
    ("columns", "batch", "expected"),
    [("seq_batch", None, "seq_batch"), ("Scanner", None, "Scanner"), ("lab", "Lab", "lab"), ("batch", "none", None)],
)
def test_batch_column(write_file, columns, batch, expected):
    table = load_feature_table(Table(path=write_file(f"id,{columns},x|a,u,1|b,u,2|c,v,3|d,v,5"), batch=batch))
    assert (table.batch, list(table.samples.features)) == (expected, ["x"])


@pytest.mark.parametrize(
    "text",
    [
        "  3|a 1  0 1.5 2|b 2  1.5 0 3|c 3  2 3 0",
        "~3|a 1|b 2~1.5|c 3~2~3",
        "3|a 1|b 2 1.5|c 3 2 3",
        '"3"|"a 1"~"0"~"1.5"~"2"|"b 2"~"1.5"~"0"~"3"|"c 3"~"2"~"3"~"0"',
        "3,,|a 1,,|b 2,1.5,|c 3,2,3",
        "3|a 1 0|b 2 1.5 0|c 3 2 3 0",
        "3|a 1 1.5 2|b 2 3|c 3",
        "3|a 1       0 1.5| 2|b 2       1.5 0| 3|c 3       2 3| 0",
    ],
)
def test_phylip_layouts(write_file, text):
    ids, matrix = read_matrix(write_file(text))
    assert ids == ["a 1", "b 2", "c 3"]
    assert np.nan_to_num(matrix).tolist() == [[0, 1.5, 2], [1.5, 0, 3], [2, 3, 0]]


def test_phylip_names_are_composed_like_table_cells(write_file):
    assert read_matrix(write_file("2|cafe\u0301|b~0.5"))[0] == ["caf\u00e9", "b"]


def test_phylip_text_after_a_tab_is_no_part_of_a_name(write_file):
    with pytest.raises(MedmlError, match="PHYLIP matrix of 3"):
        read_matrix(write_file("3|a|b~about 0.5|c~0.1~0.2"))


def test_truncated_phylip_raises(write_file):
    with pytest.raises(MedmlError, match="PHYLIP matrix of 4"):
        read_matrix(write_file("4|a|b 0.5|c 0.1 0.2"))


def test_other_columns_show_the_decimal_mark(write_file):
    path = write_file("Protein IDs~Score~LFQ intensity a~LFQ intensity b|p~3,5~908.718~1.250")
    assert load_feature_table(Table(path=path)).samples.features["p"].tolist() == [908718, 1250]


def test_maxquant_zeros_are_missing(write_file):
    with pytest.warns(MedmlWarning, match="decoys"):
        path = write_file("Protein IDs,LFQ intensity a,LFQ intensity b,Potential contaminant|p,0,7,|q,1,1,+")
        features = load_feature_table(Table(path=path)).samples.features
    np.testing.assert_equal(features.to_numpy(), [[np.nan], [7]])
