"""The one loop of epochs, and what the models that ignore a rating's value learn from."""

import _thread
import signal
import threading
from dataclasses import dataclass

import numpy as np
import pytest

import poprec
from poprec.models.epochs import Iterative

LIGHTGCN = pytest.param(poprec.LightGCN(factors=8, epochs=4), marks=pytest.mark.torch)
ITERATIVE = [
    poprec.SVDpp(epochs=4),
    poprec.MahoutSVDpp(epochs=4),
    poprec.IALS(factors=8, epochs=4),
    poprec.BPR(factors=8, epochs=4),
    LIGHTGCN,
]


@pytest.mark.parametrize("model", ITERATIVE, ids=lambda model: type(model).__name__)
def test_a_watched_epoch_is_the_fit_of_so_many_epochs_also_for_a_learn_of_ones_own(model, small):
    @dataclass
    class Mine(type(model)):
        def learn(self, train):
            self.before_ = train.item_counts
            super().learn(train)
            self.q_ *= 2
            self.after_ = np.log(self.before_)

        def score(self, users):
            return super().score(users) - self.after_

    mine, seen = Mine(**model.settings()), {}
    mine._fit_watched(small, lambda epoch, fitted: seen.update({epoch: fitted()}))
    assert list(seen) == [1, 2, 3, 4]
    for epochs, fitted in seen.items():
        assert fitted.recommend(5).equals(mine.clone(epochs=epochs).fit(small).recommend(5))
    assert mine.recommend(5).equals(seen[4].recommend(5))


def test_ctrl_c_stops_the_fits_on_other_threads_at_their_next_epoch(small, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    pressed, epochs = threading.Lock(), []

    @dataclass
    class Slow(Iterative):
        epochs: int = 500
        seed: int = 0
        thread_safe = True

        def _train_epochs(self):
            while True:
                epochs.append(threading.Event().wait(0.01))
                if len(epochs) > 4 and pressed.acquire(blocking=False):
                    _thread.interrupt_main()
                yield dict

    with poprec.threads(2), pytest.raises(KeyboardInterrupt):
        poprec.compare({"slow": Slow()}, *poprec.split(small, "random"), seeds=2)
    assert len(epochs) < 400  # two whole fits have 1,000


@pytest.mark.parametrize(
    "model",
    [poprec.IALS(factors=8), poprec.BPR(factors=8), poprec.RP3beta(), poprec.EASE(), LIGHTGCN],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("labels", [(0, 1), (-1, 1)], ids=str)
def test_the_lower_of_two_labels_is_no_interaction(model, labels, small):
    frame = small.to_frame()[["user", "item", "rating"]]
    frame["rating"] = np.where(frame["rating"] >= 4, labels[1], labels[0])
    last = (frame["user"] == frame["user"].max()) | (frame["item"] == frame["item"].max())
    frame.loc[last, "rating"] = labels[0]  # a user and an item with no interaction at all
    train = poprec.Ratings(frame, scale=labels)

    # Moving the other lower labels to other items changes no score.
    is_low = (frame["rating"] == labels[0]).to_numpy()
    _, firsts = np.unique(frame["item"], return_index=True)
    _, users = np.unique(frame["user"], return_index=True)
    fewer = poprec.Ratings(
        frame[~is_low | np.isin(np.arange(len(frame)), [*firsts, *users])], scale=labels
    )
    flipped = poprec.Ratings(frame.assign(rating=sum(labels) - frame["rating"]), scale=labels)
    assert len(fewer) < 0.8 * len(train)

    def scores(ratings):
        return model.clone().fit(ratings).score(poprec.Users.known(ratings))

    np.testing.assert_allclose(scores(train), scores(fewer), atol=1e-5)
    assert np.isfinite(scores(train)).all()
    assert not np.allclose(scores(train), scores(flipped), atol=1e-4)
    listed = model.clone().fit(train).recommend(10)
    assert listed.merge(frame, on=["user", "item"]).empty  # a 0 was still seen
