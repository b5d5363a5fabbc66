import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import alviz

X = np.arange(8.0).reshape(4, 2)


@pytest.mark.parametrize(
    "y",
    [
        [3, None, 7, 3],
        np.array([3, np.nan, 7, 3]),
        pd.Series([3, pd.NA, 7, 3], dtype="Int64"),
        pd.Categorical([3, None, 7, 3]),
        pd.DataFrame({"label": [3, None, 7, 3]}),
        np.ma.array([3, 0, 7, 3], mask=[0, 1, 0, 0]),
    ],
)
def test_every_kind_of_gap_becomes_none(y):
    data = alviz.Dataset(X, y)
    assert repr(data.y.tolist()) == "[3, None, 7, 3]"
    assert data.classes == (3, 7)
    assert data.known.tolist() == [True, False, True, True]


def test_nan_among_text_labels_is_a_gap():
    assert alviz.Dataset(X, ["a", np.nan, "b", "a"]).classes == ("a", "b")


def test_copies_its_input_and_never_changes():
    source = X.copy()
    data = alviz.Dataset(source, [0, 1, 0, 1])
    source[0, 0] = 99
    assert data.X[0, 0] == 0
    with pytest.raises(ValueError, match="read-only"):
        data.X[0, 0] = 1
    with pytest.raises(AttributeError, match="never changes"):
        data.y = None


@pytest.mark.parametrize(
    ("features", "y", "message"),
    [
        (sparse.csr_matrix(X), None, r"X\.toarray\(\)"),
        (np.arange(4.0), None, r"reshape\(X, \(-1, 1\)\)"),
        (np.zeros((4, 2, 2)), None, "Flatten"),
        ([[1, 2], [3]], None, "equal length"),
        (np.zeros((0, 2)), None, "no rows"),
        (np.zeros((4, 0)), None, "no features"),
        (X + 1j, None, "real numbers"),
        ([[1, np.inf]], None, "infinite value at row 0, column 1"),
        (pd.DataFrame({"age": [1, 2], "town": ["a", "b"]}), None, "'town'.*get_dummies"),
        (pd.DataFrame({"day": pd.to_datetime(["2020-01-01"])}), None, "'day'"),
        (X, [0, 1], "4 rows but y has 2 labels"),
        (X, np.eye(4), "argmax"),
        (X, [0.5, 1.2, 0.1, 3.3], "continuous"),
        (X, [1, "1", 2, 2], "mix text"),
        (pd.DataFrame(X), pd.Series([0, 1, 0, 1])[::-1], r"different orders.*\.loc"),
    ],
)
def test_bad_input_is_refused_with_the_remedy(features, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        alviz.Dataset(features, y)


def test_nullable_columns_become_nan():
    data = alviz.Dataset(
        pd.DataFrame({"a": pd.array([1, None], dtype="Int64"), "b": [True, False]})
    )
    np.testing.assert_array_equal(data.X, [[1, 1], [np.nan, 0]])


@given(st.lists(st.sampled_from([0, 1, None]), max_size=30), st.integers(0, 99))
def test_split_is_a_partition_with_every_gap_in_the_pool(labels, seed):
    labels = [*labels, 0, 1]
    rows = np.arange(len(labels))
    data = alviz.Dataset(pd.DataFrame({"x": rows}, index=[f"r{i}" for i in rows]), labels)
    pool, test = data.split(seed=seed)
    assert sorted([*pool.source_rows, *test.source_rows]) == rows.tolist()
    assert test.known.all()
    assert len(test) == data.known.sum() // 2
    for part in (pool, test):
        assert part.X[:, 0].tolist() == part.source_rows.tolist()
        assert part.index.tolist() == [f"r{i}" for i in part.source_rows]
        assert part.y.tolist() == [labels[i] for i in part.source_rows]
        assert part.classes == (0, 1)


def test_split_follows_its_seed():
    data = alviz.load("iris")
    rows = [data.split(seed=seed)[0].source_rows.tolist() for seed in (1, 1, 2)]
    assert rows[0] == rows[1] != rows[2]


def test_split_needs_labels():
    with pytest.raises(ValueError, match="test set would be empty"):
        alviz.Dataset(X).split()


def test_names_stay_text_in_html():
    html = alviz.Dataset(X, ["<i>"] * 4, name="<i>", feature_names=["<i>", "b"])._repr_html_()
    assert "<i>" not in html
    assert html.count("&lt;i&gt;") == 3
