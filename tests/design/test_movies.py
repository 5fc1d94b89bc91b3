import numpy as np
import pandas as pd
import pytest

from medml.design.movies import index_frames


def build_fields(times, movie="a", interval=None):
    return pd.DataFrame({"movie": movie, "time": pd.Series(times, dtype="str"), "interval": interval})


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["1", "2", "3"], [0, 1, 2]),
        (["82", "83", "85", "86"], [0, 1, 3, 4]),
        (["0", "3", "6", "12"], [0, 1, 2, 4]),
        (["0", "1003", "1998", "3001"], [0, 1, 2, 3]),
        (["1.1", "1.2", "1.10", "2.1"], [0, 1, 2, 3]),
        (["1h", "2h", "30min", "90min"], [1, 3, 0, 2]),
        (["before", "after"], [0, 1]),
        (["7"], [0]),
    ],
)
def test_frames_count_from_zero_and_keep_gaps(times, expected):
    assert index_frames(build_fields(times))["frame"].tolist() == expected


def test_minutes_come_from_the_config_then_the_names_then_the_metadata():
    durations, counts = build_fields(["0h", "1h", "3h"], interval=5), build_fields(["1", "2", "4"], interval=5)
    assert index_frames(durations, 10)["minutes"].tolist() == [0, 10, 30]
    assert index_frames(durations)["minutes"].tolist() == [0, 60, 180]
    assert index_frames(counts)["minutes"].tolist() == [0, 5, 15]
    assert index_frames(build_fields(["1", "2"]))["minutes"].isna().all()


def test_each_movie_has_its_own_origin_and_still_images_have_no_frame():
    movies = [build_fields(["5", "6"], "a", 2), build_fields([""], ""), build_fields(["1", "2"], "b", 3)]
    result = index_frames(pd.concat(movies, ignore_index=True)).astype(float)
    np.testing.assert_array_equal(result, [[0, 0], [1, 2], [np.nan, np.nan], [0, 0], [1, 3]])
    assert index_frames(build_fields(["", ""], "")).isna().all(axis=None)
