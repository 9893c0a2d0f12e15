import numpy as np
import pandas as pd
from scipy.stats import chisquare

from neuromultiscale.evaluation.exchange import Blocks, covariate_cells
from neuromultiscale.models.core.nesting import Nesting


def together(numbers):
    return numbers[:, None] == numbers


def test_families_subjects_and_cells_stay_together():
    rng = np.random.default_rng(0)
    subject = rng.permutation(np.repeat(np.arange(120), rng.integers(1, 3, 120)))
    nesting = Nesting(pd.factorize(rng.integers(0, 70, 120)[subject])[0], subject)
    cells = rng.integers(0, 2, len(subject))
    source = Blocks(nesting, cells).draw(rng)
    assert sorted(source) == list(range(len(subject)))
    assert (cells[source] == cells).all()
    for numbers in nesting:
        assert (together(numbers[source]) == together(numbers)).all()
        assert (numbers[source] != numbers).mean() > 0.2


def test_every_nested_exchange_is_equally_likely():
    """Two families trade (2), as do each one's two subjects (4), and a third's two visits (2)."""
    nesting = Nesting(np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 2, 3, 4, 4]))
    blocks = Blocks(nesting, np.zeros(6, int))
    rng = np.random.default_rng(0)
    _, counts = np.unique([blocks.draw(rng) for _ in range(1600)], axis=0, return_counts=True)
    assert len(counts) == 16
    assert chisquare(counts).pvalue > 0.01


def test_single_rows_are_shuffled_evenly_within_their_cells():
    cells = np.array([1, 0, 1, 0, 1])
    blocks = Blocks(Nesting(np.arange(5), np.arange(5)), cells)
    sources = blocks.draw_many(1200, np.random.default_rng(0))
    assert (cells[sources] == cells).all()
    _, counts = np.unique(sources, axis=0, return_counts=True)
    assert len(counts) == 12
    assert chisquare(counts).pvalue > 0.01


def test_pairs_keep_their_own_differences_unless_only_trades_can_move_them():
    """The first three pairs are of one sex, and the last three are not."""
    pair = np.arange(12) // 2
    blocks = Blocks(Nesting(pair, np.arange(12)), np.r_[np.zeros(6, int), np.arange(6) % 2])
    sources = blocks.draw_many(400, np.random.default_rng(0))
    kept = blocks.tiers[1].within_parents(sources)
    assert (pair[kept[:, :6]] == pair[:6]).all()
    assert (kept[:, 6:] == sources[:, 6:]).all()
    _, counts = np.unique(kept[:, :6], axis=0, return_counts=True)
    assert len(counts) == 8
    assert chisquare(counts).pvalue > 0.01


def test_an_outcome_of_sites_that_all_differ_in_size_cannot_change():
    sites = np.repeat([0, 1, 2], [2, 3, 4])
    blocks = Blocks(Nesting(sites, np.arange(9)), np.zeros(9, int))
    assert not blocks.can_change(sites)
    assert blocks.can_change(np.arange(9))


def test_cells_are_of_categories_alone():
    X = pd.DataFrame({"age": [1, 2, 3, 4], "site": ["a", "a", None, "a"], "sex": list("FFFM")})
    assert pd.factorize(covariate_cells(X, list(X)))[0].tolist() == [0, 0, 1, 2]
    assert not covariate_cells(X, ["age"]).any()


def test_permutations_adapted_to_some_rows_are_allowed_and_equally_likely():
    """Of five families of two, two lose a member: 3! x 2^3 ways for the rest, times 2 for those."""
    whole = Blocks(Nesting(np.repeat(np.arange(5), 2), np.arange(10)), np.zeros(10, int))
    rows = np.array([0, 1, 3, 4, 5, 6, 8, 9])
    sources = whole.take(rows).follow(whole, rows, whole.draw_many(4800, np.random.default_rng(0)))
    distinct, counts = np.unique(sources, axis=0, return_counts=True)
    assert len(counts) == 96
    assert chisquare(counts).pvalue > 0.01
    assert all((together(rows[each] // 2) == together(rows // 2)).all() for each in distinct)


def test_adapted_permutations_keep_most_sources_and_every_block():
    rng = np.random.default_rng(0)
    subject = rng.permutation(np.repeat(np.arange(200), 2))
    whole = Blocks(Nesting(subject // 50, subject), subject // 100)
    rows = np.flatnonzero(~np.isin(subject, [0, 50, 100, 150]))
    sources = whole.draw_many(20, rng)
    part = whole.take(rows)
    adapted = part.follow(whole, rows, sources)
    assert (rows[adapted] == sources[:, rows]).mean() > 0.95  # A source is absent for 2%.
    for source in adapted:
        assert sorted(source) == list(range(len(rows)))
        assert (part.pools[source] == part.pools).all()
        assert all((together(each[source]) == together(each)).all() for each in part.nesting)
