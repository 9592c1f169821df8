PYTHON ?= python3
PY := .venv/bin/python

.PHONY: reproduce paper lab test test-browser lint bench bench-scale bench-quality

reproduce: .venv/installed
	$(PY) -m poprec reproduce --figures figures

paper: .venv/installed
	$(PY) -m poprec reproduce --preset paper

lab: .venv/installed
	$(PY) -m jupyterlab --ServerApp.root_dir=notebooks --LabApp.default_url=/lab/tree/explore.ipynb

test: .venv/installed
	$(PY) -m pytest -q

# Needs Chromium. With SCREENSHOTS=docs/images it also renews the manual's pictures.
test-browser: .venv/installed
	$(PY) -m pytest -q -m browser

lint: .venv/installed
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

bench: .venv/peers
	$(PY) benchmarks/peers.py
	$(PY) benchmarks/waiting.py

bench-scale: .venv/installed
	$(PY) benchmarks/scale.py

bench-quality: .venv/installed
	$(PY) benchmarks/quality.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "poprec needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(PY) -m pip install --quiet --constraint constraints.txt --editable '.[test]'
	touch $@

.venv/peers: .venv/installed
	$(PY) -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@
