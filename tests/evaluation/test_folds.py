import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuromultiscale as nms
from neuromultiscale.evaluation import folds
from neuromultiscale.evaluation.exchange import Blocks
from neuromultiscale.models.core.nesting import Nesting

SIZES = st.lists(st.integers(1, 5), min_size=25, max_size=40)


def one_row_each(groups):
    return Nesting(groups, np.arange(len(groups)))


def make_splits(y, is_binary, groups, *design):
    kind = "binary" if is_binary else "continuous"
    return folds.make_splits(y, kind, one_row_each(groups), *design)


def cohort(sizes, seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.permutation(np.arange(len(groups)) % 2) * 1.0, groups


@given(SIZES, st.integers(0, 99), st.sampled_from([None, 12]), st.booleans())
def test_no_group_is_split_and_folds_test_everyone_once(sizes, seed, train_size, is_binary):
    y, groups = cohort(sizes, seed)
    splits = make_splits(y, is_binary, groups, 4, 2, train_size, seed)
    for _, train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        assert sorted([*train, *test]) == list(range(len(y)))
        assert train_size is None or 12 <= len(train) < 17
    if train_size is None:
        assert sorted(np.concatenate([s.test for s in splits if s.repeat == 1])) == [*range(len(y))]


def test_splits_are_stratified_and_repeatable():
    y, alone = (np.arange(200) < 40) * 1.0, np.arange(200)
    first, again, other = (make_splits(y, True, alone, 5, 2, None, seed) for seed in (0, 0, 1))
    assert {y[split.test].sum() for split in first} == {8}
    assert all(np.array_equal(a.test, b.test) for a, b in zip(first, again, strict=True))
    assert len({tuple(split.test) for split in first + other}) == 20
    resamples = make_splits(y, True, alone, 5, 9, 100, 0)
    assert {(len(split.train), y[split.train].sum()) for split in resamples} == {(100, 20)}


def test_a_training_size_counts_subjects_and_not_their_rows():
    subject = np.arange(20).repeat(3)
    design = np.arange(60.0), "continuous", Nesting(subject, subject), 5, 3
    assert {len(split.train) for split in folds.make_splits(*design, 8, 0)} == {24}
    few = Nesting(subject % 6, subject % 6)
    with pytest.raises(nms.InputError, match="train on 3 subjects and test on 3,"):
        folds.make_splits(np.arange(60.0), "continuous", few, 2, 1, None, 0)


def test_more_classes_are_stratified_and_small_ones_are_not_refused():
    y = np.repeat([0.0, 1, 2], [50, 20, 10])
    splits = folds.make_splits(y, "unordered", one_row_each(np.arange(80)), 5, 1, None, 0)
    assert {tuple(np.bincount(y[split.test].astype(int))) for split in splits} == {(10, 4, 2)}
    ratings = np.arange(40.0) % 10
    assert (
        len(folds.make_splits(ratings, "ordered", one_row_each(np.arange(40)), 5, 1, None, 0)) == 5
    )


def test_few_groups_are_a_fold_each():
    with pytest.warns(nms.DataWarning, match="only 3 groups"):
        splits = make_splits(np.arange(30.0), False, np.arange(30) % 3, 5, 1, None, 0)
    assert [set(split.test % 3) for split in splits] == [{0}, {1}, {2}]


@pytest.mark.parametrize(
    ("groups", "cv", "train_size", "message"),
    [
        (np.zeros(20, int), 2, None, "one group"),
        (np.arange(20) % 2, 2, None, "same outcome"),
        (np.arange(20) % 4, 4, None, "No test set holds both"),
        (np.arange(20), 15, None, "cannot fill 15 folds"),
        (np.arange(20), 5, 20, "train on 20 subjects and test on 0"),
    ],
)
def test_impossible_designs_are_refused(groups, cv, train_size, message):
    with pytest.raises(nms.InputError, match=message):
        make_splits(np.arange(20) % 2 * 1.0, True, groups, cv, 1, train_size, 0)


@given(SIZES, st.integers(0, 99))
def test_whole_groups_of_one_size_trade_places(sizes, seed):
    _, groups = cohort(sizes, seed)
    cells = np.random.default_rng(seed).integers(0, 1 + seed % 3, len(groups))
    source = Blocks(one_row_each(groups), cells).draw(np.random.default_rng(seed))
    assert np.array_equal(cells[source], cells)
    assert sorted(source) == list(range(len(groups)))
    for group, size in enumerate(sizes):
        (giver,) = set(groups[source[groups == group]])
        assert sizes[giver] == size


def test_every_allowed_exchange_is_equally_likely():
    rng, groups = np.random.default_rng(0), np.array([0, 1, 0, 1, 2, 3, 4, 4, 4])
    _, counts = np.unique(
        [Blocks(one_row_each(groups), 0 * groups).draw(rng) for _ in range(9600)],
        axis=0,
        return_counts=True,
    )
    assert len(counts) == (2 * 2 * 2) * 2 * 6
    assert 60 < counts.min() < counts.max() < 145
