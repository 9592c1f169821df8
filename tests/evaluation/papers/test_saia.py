"""The tests of the paper's statements, which must be able to fail."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text
from scipy import stats

import poprec
import synthetic_ratings as synthetic
from poprec.evaluation.papers import saia
from poprec.report import figures

USERS = 40


def changes(ranks, baseline_ranks, seeds=(0,)):
    """Each user has one test item, which the two lists hold at these ranks."""
    test = synthetic.of([(user, 0, 5) for user in range(len(ranks))], scale=(1, 5))
    unlisted = [(user, 99, 5) for user in range(len(ranks))]
    train = synthetic.of([*unlisted, *((9999, item, 5) for item in range(21))], scale=(1, 5))

    def lists(places):
        rows = [
            (user, rank, 0 if rank == place else rank)
            for user, place in enumerate(places)
            for rank in range(1, 21)
        ]
        return pd.DataFrame(rows, columns=["user", "rank", "item"])

    methods = {"SVD++": lists(baseline_ranks), "PBSVD++": lists(ranks)}
    options = {"at": saia.LIST_LENGTHS, "metrics": ["precision", "recall"], "seeds": seeds}
    return poprec.run_trials(methods, {"d": (train, test)}, **options)


def verdicts(table, pool=20):
    return saia.statements(table, pool)["verdict"].tolist()


def test_the_figures_tables_by_hand():
    table = changes([1, 6, 30], [4, 1, 30])  # better at n = 2; worse at 2 and 4; no hit
    assert saia.fig1_table(table).iloc[0, 1:].tolist() == pytest.approx([100 / 30, 200 / 30, 90])
    fig2 = saia.fig2_table(table).set_index("n")
    assert fig2.loc[[2, 4, 6], "p_variation"].tolist() == pytest.approx([0, -1 / 12, 0])
    assert fig2.loc[4, "r_variation"] == pytest.approx(-1 / 3)


def test_each_verdict_can_come_out():
    first, last = [1] * USERS, [20] * USERS
    assert verdicts(changes(first, last)) == ["holds"] * 3 + ["true by construction"]
    assert verdicts(changes(last, first))[:3] == ["fails"] * 3
    assert verdicts(changes([1] * 21 + [20] * 19, [20] * 21 + [1] * 19))[:3] == ["not shown"] * 3
    assert verdicts(changes(first[:5], last[:5]))[:3] == ["too little data"] * 3
    assert verdicts(changes(first, [30] * USERS), pool=None)[3] == "fails"


def test_one_losing_length_refutes_a_gain_at_every_length():
    table = changes([3] * USERS, [1] * 15 + [20] * 25)
    assert verdicts(table)[:3] == ["holds", "fails", "fails"]
    rows = saia.statements(table, 20)
    test = stats.ttest_1samp([-0.5] * 15 + [0] * 25, 0)
    assert rows.loc[1, ["low", "high", "p_value"]].tolist() == pytest.approx(
        [*test.confidence_interval(), test.pvalue]
    )
    fig1 = saia.fig1_table(table).iloc[0]
    assert rows["value"][0] == pytest.approx(fig1["better"] / (fig1["better"] + fig1["worse"]))
    assert saia.tally(rows).endswith("hold in 1 of 2 distinct tests and fail in 1")


def test_recall_is_a_test_of_its_own_only_where_users_have_different_numbers_of_items(small):
    methods = {"SVD++": poprec.SVDpp(), "PBSVD++": poprec.PBSVDpp()}
    splits = {"3 each": poprec.split(small, count=3), "a share": poprec.split(small, share=0.4)}
    results = poprec.run_trials(methods, splits, at=saia.LIST_LENGTHS, relevant="all")
    recall = saia.statements(results, 20).query("statement.str.startswith('Recall')")
    assert recall["distinct"].tolist() == [False, True]


def test_seeds_do_not_pass_for_more_users():
    ranks = [1] * 25 + [20] * 15, [20] * 25 + [1] * 15
    table, repeated = changes(*ranks), changes(*ranks, seeds=range(5))
    np.testing.assert_allclose(*(saia.statements(t, 20)["p_value"] for t in (table, repeated)))


def test_the_restored_dpi_counts_everyone_but_the_user(small):
    train, test = poprec.split(small, "random", count=3)
    svd = poprec.SVDpp().fit(train)
    lists = poprec.PBSVDpp(svd).recommend(20, details=True)
    restored = saia.with_dpi_restored(lists, train, test)
    positive = small.to_frame().query("rating >= 3")
    for user, rows in lists.dropna().groupby("user"):
        counts = [
            ((positive["item"] == i) & (positive["user"] != user)).sum() for i in rows["item"]
        ]
        expected = rows["score_term"] + np.divide(counts, sum(counts))
        np.testing.assert_allclose(restored["score"][rows.index], expected)


@pytest.mark.parametrize("seeds", [[0], [0, 1]])
def test_no_statement_is_tested_on_one_seed(small, seeds):
    methods = {"SVD++": poprec.SVDpp(), "PBSVD++": poprec.PBSVDpp()}
    splits = {"d": poprec.split(small, share=0.4)}
    results = poprec.run_trials(methods, splits, seeds=seeds, at=saia.LIST_LENGTHS, relevant="all")
    assert saia.statements(results, 20)["p_value"][:3].notna().tolist() == 3 * [len(seeds) > 1]


def test_the_figures_name_their_reading_and_show_each_verdict():
    wins, losses = changes([1] * USERS, [20] * USERS), changes([20] * USERS, [1] * USERS)
    for draw, table in ((figures.fig1, saia.fig1_table), (figures.fig2, saia.fig2_table)):
        figure = draw(table(wins).assign(reading="Mahout's SVD++"))
        assert "PBSVD++ against Mahout's SVD++" in [t.get_text() for t in figure.findobj(Text)]

    tables = {"wins": saia.statements(wins, 20), "losses": saia.statements(losses, 20)}
    grid = figures.readings(pd.concat(tables, names=["reading"]).reset_index("reading"))
    cells = [[text.get_text() for text in axes.texts] for axes in grid.axes]
    assert cells[0] == ["1.000", "0.000"]
    [legend] = grid.legends
    keys = zip(legend.legend_handles, legend.texts, strict=True)
    verdict_of = {to_hex(key.get_color()): text.get_text() for key, text in keys}
    filled = [[verdict_of[to_hex(bar.get_facecolor())] for bar in a.patches] for a in grid.axes]
    assert filled == [["holds", "fails"]] * 2 + [["no test of its own"] * 2] * 2
    assert [name.get_text() for name in grid.axes[0].get_yticklabels()] == ["wins", "losses"]
