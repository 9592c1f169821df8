PYTHON ?= python3
PY := .venv/bin/python
PIP := $(PY) -m pip install --quiet --constraint constraints.txt

.PHONY: reproduce full paper ml-1m exposure epinions recency debiasing feedback lab
.PHONY: test test-browser test-tex test-torch test-lowest lint notebooks bench bench-scale
.PHONY: bench-lightgcn

reproduce: .venv/base
	$(PY) -m poprec reproduce --figures figures

# The notebooks that the default run gives only one split, here with five.
full: .venv/base
	$(PY) -m poprec reproduce --only 04 06 07 09 --set repeats=5 --out data/runs/full

paper: .venv/base
	$(PY) -m poprec reproduce --preset paper

# Saia et al.'s statements on the default data and MovieLens 1M, with 40 seeds because Mahout's
# SVD++ varies much between them. RATINGS=file uses a copy of your own.
RATINGS = ml-1m
SMALL = {ratings: ml-small, split: ra}, {ratings: ml-small, split: rb}, insteval
LARGE = $(foreach split,ra rb random,{ratings: "$(RATINGS)", name: ml-1m, sort: true, split: $(split)},)
OPTIONS = --only 05 --set seeds=40 --figures figures/ml-1m
ml-1m: .venv/base
	$(PY) -m poprec reproduce --set 'datasets=[$(SMALL), $(LARGE)]' $(OPTIONS)

exposure: .venv/base
	$(PY) -m poprec reproduce --preset exposure --figures figures

epinions: .venv/base
	$(PY) -m poprec reproduce --preset epinions --figures figures/epinions

recency: .venv/base
	$(PY) -m poprec reproduce --preset recency --figures figures

debiasing: .venv/with-torch
	$(PY) -m poprec reproduce --preset debiasing --figures figures/debiasing

feedback: .venv/base
	$(PY) -m poprec reproduce --preset feedback --figures figures/feedback

# Its terminals activate .venv. PATH alone is not enough, as pyenv and conda put themselves first.
lab: .venv/with-lab
	PATH="$(CURDIR)/.venv/bin:$$PATH" $(PY) -m jupyterlab \
		--ServerApp.terminado_settings="{'shell_command': ['bash', '--rcfile', '$(CURDIR)/.venv/bin/activate']}" \
		--LabApp.default_url=/lab/tree/notebooks/explore.ipynb

test: .venv/with-test
	$(PY) -m pytest -q --numprocesses 2 --dist loadfile

# Needs Chromium. With SCREENSHOTS=docs/images it also renews the manual's pictures.
test-browser: .venv/with-test
	$(PY) -m pytest -q -m browser

# Needs TeX with the publishers' classes, and poppler. .ci/run names the Debian packages.
test-tex: .venv/with-test
	$(PY) -m pytest -q -m tex

test-torch: .venv/with-test .venv/with-torch
	$(PY) -m pytest -q -m torch

# The library and batch runs on the oldest versions that pyproject.toml allows. Needs Python 3.11 or 3.12.
test-lowest:
	$(PYTHON) -m venv .venv/lowest
	sed -n 's/^    "\(.*\)>=\(.*\)",$$/\1==\2.*/p' pyproject.toml > .venv/lowest/pins.txt
	.venv/lowest/bin/python -m pip install --quiet --constraint .venv/lowest/pins.txt \
		--editable '.[dask]' anyascii implicit ipywidgets==7.7.1 playwright pytest pytest-xdist \
		ranx rapidfuzz
	.venv/lowest/bin/python -m pytest -q --numprocesses 2 --dist loadfile

lint: .venv/with-lint
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy
	$(PY) .ci/notebook_outputs.py --check

# Runs the notebooks and saves their outputs for a commit. With ONLY="03 05" it runs only those.
notebooks: .venv/base $(if $(filter 11,$(ONLY)),.venv/with-torch)
	$(PY) .ci/notebook_outputs.py $(ONLY)

bench: .venv/with-bench .venv/with-torch
	$(PY) benchmarks/peers.py
	$(PY) benchmarks/growth.py
	$(PY) benchmarks/wide.py
	$(PY) benchmarks/baselines.py
	$(PY) benchmarks/study.py
	$(PY) benchmarks/loop.py
	$(PY) benchmarks/rescaling.py
	$(PY) benchmarks/waiting.py

bench-scale: .venv/base
	$(PY) benchmarks/scale.py

# RecBole needs older packages than poprec allows, so it has an environment of its own.
bench-lightgcn: .venv/with-bench .venv/with-torch
	$(PYTHON) -m venv .venv/recbole
	.venv/recbole/bin/pip install --quiet numpy==1.26.4 scipy==1.12.0 "pandas<2.3" torch==2.13.0 \
		scikit-learn colorlog colorama pyyaml tensorboard thop tabulate texttable psutil tqdm "setuptools<80"
	.venv/recbole/bin/pip install --quiet --no-deps recbole==1.2.1
	$(PY) benchmarks/lightgcn.py --recbole .venv/recbole/bin/python

# Each job installs only what it needs.
.venv/base: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "poprec needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/with-%: .venv/base
	$(PIP) --editable '.[$*]'
	touch $@
