"""What works without PyTorch. These tests hide it, so they hold whether or not it is installed."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import poprec
from poprec.errors import SettingsError

KINDS = ["LightGCN", "IPS", "PD", "MACR", "SampledSoftmax"]


@pytest.fixture(autouse=True)
def no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


def test_the_classes_do_not_import_torch():
    program = (
        f"import poprec, sys; [getattr(poprec, name)().clone(layers=0) for name in {KINDS}]; "
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("work", [lambda model, train: model.fit(train), poprec.tune])
def test_a_fit_says_what_to_install(small, work):
    model = poprec.PD()
    with pytest.raises(SettingsError, match=r"PD needs PyTorch.*poprec\[torch\].*pip install"):
        work(model, small)
    assert not model.fitted


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_loads_and_lists(small, tmp_path, kind):
    rng = np.random.default_rng(0)
    model = getattr(poprec, kind)(factors=4, device="cuda")._started(small)
    model.p_, model.q_ = (rng.standard_normal((n, 4), np.float32) for n in small.matrix.shape)
    model.parameters_ = model.initial_parameters(rng)
    model.save(tmp_path / "model.npz")

    loaded, newcomer = poprec.load_model(tmp_path / "model.npz"), {small.items.ids[0]: 5}
    assert type(loaded) is type(model)
    assert loaded.recommend(5).equals(model.recommend(5))
    assert loaded.recommend_for(newcomer, 5).equals(model.recommend_for(newcomer, 5))
    assert len(loaded.recommend_for(newcomer, 5)) == 5


def test_a_macr_from_before_the_crossed_form_says_so():
    model = poprec.load_model(Path(__file__).parents[1] / "stored/format4/macr.npz")
    assert (model.crossed, poprec.MACR().crossed) == (False, True)
