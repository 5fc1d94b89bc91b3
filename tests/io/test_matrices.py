import numpy as np
import pytest

from medml.errors import MedmlError, MedmlWarning
from medml.io.matrices import read_matrix

SQUARE = np.array([[0, 15, 18, 10], [15, 0, 4, 3], [18, 4, 0, 5.5], [10, 3, 5.5, 0]])
NAMES, NUMBERS = "a,b,c,d", "1,2,3,4"
LAYOUTS = [
    (NAMES, "id,a,b,c,d|a,0,15,18,10|b,15,0,4,3|c,18,4,0,5.5|d,10,3,5.5,0"),
    (NAMES, "Distances||,d,c,b,a|a,10,18,15,0|b,3,4,0,15|c,5.5,0,4,18|d,0,5.5,3,10"),
    (NAMES, ";a;b;c;d|a;0|b;15;0|c;18;4;0|d;10;3;5,5;0"),
    (NAMES, ",a,b,c,d|a,-,15,18,10|b,,-,4,3|c,,,-,5.5|d,,,,-"),
    (NAMES, ",a,b,c,d|a|b,15|c,18,4|d,10,3,5.5"),
    (NAMES, ",a,b,c|b,15,,|c,18,4,|d,10,3,5.5"),
    (NAMES, ",b,c,d|a,15,18,10|b,,4,3|c,,,5.5"),
    (NAMES, "a,b,c,d|a,0,15,18,10|b,15,0,4,3|c,18,4,0,5.5|d,10,3,5.5,0"),
    (NAMES, "a,b,c,d|0,15,18,10|15,0,4,3|18,4,0,5.5|10,3,5.5,0"),
    (NAMES, "a,0|b,15,0|c,18,4,0|d,10,3,5.5,0"),
    (NAMES, "a|b,15|c,18,4|d,10,3,5.5"),
    (NAMES, "a,0,15,18,10|b,15,0,4,3|c,18,4,0,5.5|d,10,3,5.5,0"),
    (NAMES, ",V1,V2,V3,V4|a,0,15,18,10|b,15,0,4,3|c,18,4,0,5.5|d,10,3,5.5,0"),
    ("1 a,b-2,c,d", ",X1.a,b.2,c,d|1 a,0,15,18,10|b-2,15,0,4,3|c,18,4,0,5.5|d,10,3,5.5,0"),
    ("007,7,8,9", ",007,7,8,9|007,0,15,18,10|7,15,0,4,3|8,18,4,0,5.5|9,10,3,5.5,0"),
    (NUMBERS, "1,2,3,4|1,0,15,18,10|2,15,0,4,3|3,18,4,0,5.5|4,10,3,5.5,0"),
    (NUMBERS, "0,15,18,10|15,0,4,3|18,4,0,5.5|10,3,5.5,0"),
    (NUMBERS, "0|15,0|18,4,0|10,3,5.5,0"),
    (NUMBERS, "0,15,18,10|,0,4,3|,,0,5.5|,,,0"),
    ("0,1,2,3", "0,1,2,3|0,15,18,10|15,0,4,3|18,4,0,5.5|10,3,5.5,0"),
]


@pytest.fixture
def parse_matrix(tmp_path):
    def write_and_read(text):
        (tmp_path / "m.csv").write_text(text.replace("|", "\n"))
        return read_matrix(tmp_path / "m.csv")

    return write_and_read


@pytest.mark.filterwarnings("error::medml.errors.MedmlWarning")
@pytest.mark.parametrize(("names", "text"), LAYOUTS)
def test_every_layout_gives_the_same_matrix(parse_matrix, names, text):
    ids, values = parse_matrix(text)
    assert ids == names.split(",")
    np.testing.assert_array_equal(np.nan_to_num(values), SQUARE)


def test_asymmetry_and_missing_diagonal_are_preserved(parse_matrix):
    np.testing.assert_array_equal(parse_matrix(",a,b|a,,1|b,2,")[1], [[np.nan, 1], [2, np.nan]])


def test_all_zero_triangle_is_replaced_by_its_mirror(parse_matrix):
    with pytest.warns(MedmlWarning, match="all zeros"):
        np.testing.assert_array_equal(parse_matrix(",a,b,c|a,0,0,0|b,15,0,0|c,18,4,0")[1], SQUARE[:3, :3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c|a,0,1,2|b,1,0,3|x,2,3,0", "rows: x. Only among its 3 columns: c"),
        (",a,b,c|a,0,1,2|b,1,0,3", "not a square matrix"),
        (",a,b,c|a,0,1,|b,1,0,3|c,,3,0", "no value for c and a"),
        (",a,b,c|a,0,1,2|b,1,0,far|c,2,3,0", "row 3, column 4: 'far'"),
        (",a,a|a,0,1|a,1,0", "'a' is empty or repeats"),
        ("a,0,1,2|b,1,0,3", "2 rows of 3 values"),
        (",a|a,0", "fewer than two"),
    ],
)
def test_invalid_matrix_raises_with_its_cause(parse_matrix, text, message):
    with pytest.raises(MedmlError, match=message):
        parse_matrix(text)
