"""The measures and intervals behind notebook 8."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import poprec
import synthetic_ratings as synthetic
from poprec.evaluation.papers import exposure
from poprec.evaluation.papers.exposure import OFFLINE
from poprec.models.ties import lots_of


@pytest.fixture(scope="module")
def parts():
    """Synthetic stand-ins for the self-selected ratings and the random test."""
    return poprec.split(synthetic.ratings(users=150), share=0.4)


def test_agreement_is_kendalls_tau_in_each_measures_direction(parts):
    train, held_out = poprec.split(parts[0], share=0.2)
    models = [poprec.RandomList(), poprec.TopPop(), poprec.SVDpp(), poprec.EASE(30)]
    methods = {type(model).__name__: model for model in models}
    offline = poprec.run_trials(methods, {"d": (train, held_out)}, metrics=OFFLINE)
    at_random = poprec.run_trials(methods, {"d": (train, parts[1])}, metrics="liked_share")
    taus = exposure.agreement(offline, at_random).set_index("measure")["tau"]
    for measure, sign in (("ndcg", 1), ("ips_recall", 1), ("arp", -1)):
        expected = stats.kendalltau(sign * offline.rows[measure], at_random.rows["liked_share"])
        assert taus[measure] == pytest.approx(expected.statistic)


def test_the_published_experiment_in_plain_numpy(parts):
    chosen, shown = (part.to_frame() for part in parts)
    fold_of = np.random.default_rng(5).permutation(len(chosen)) % 5
    shares = []
    for fold in range(5):
        train, held_out = chosen[fold_of != fold], chosen[fold_of == fold]
        likes = (train["rating"] >= 4).groupby(train["item"]).sum()
        likes = likes.iloc[np.argsort(-lots_of(poprec.Ratings(train).items))]  # for the ties
        firsts = [(user, likes.drop(own["item"]).idxmax()) for user, own in train.groupby("user")]
        liked = [
            set(test[test["rating"] >= 4][["user", "item"]].itertuples(index=False, name=None))
            for test in (held_out, pd.concat([held_out, shown]))
        ]
        shares.append([np.mean([first in each for first in firsts]) for each in liked])
    found = exposure.precision_at_1(*parts, seed=5)["Most liked"]
    assert found.tolist() == pytest.approx(np.mean(shares, axis=0))
