BIN := .venv/bin
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
PYTEST := $(BIN)/python -m pytest --dist loadfile

.PHONY: env demo test test-slow lint bench docs
.DELETE_ON_ERROR:

demo: env
	$(BIN)/chpce demo

test: env
	$(PYTEST) --numprocesses auto --maxprocesses 4 -m "not slow"

# Three even on two cores, since some of these tests mostly wait.
test-slow: env .venv/playwright
	$(PYTEST) --numprocesses 3 -m slow --durations 10

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# One after the other, so that none disturbs another. A miss does not hide the rest.
bench: env .venv/peers/installed
	@missed=; for script in tests/perf/*.py; do \
		echo "== $$script"; $(BIN)/python $$script || missed="$$missed $$script"; \
	done; test -z "$$missed" || { echo "Missed:$$missed"; exit 1; }

docs: env .venv/pdoc
	$(BIN)/python docs/make_api.py build/api

.venv/pdoc: .venv/installed
	$(BIN)/python -m pip install --quiet --root-user-action ignore pdoc
	touch $@

# It drives the system's Chromium. environment.yml leaves it out, since Binder installs that too.
.venv/playwright: .venv/installed
	$(BIN)/python -m pip install --quiet --root-user-action ignore playwright
	touch $@

# ReFrame, which `make bench` measures against, apart from the project's own packages.
.venv/peers/installed: .venv/installed
	$(BIN)/python -m venv .venv/peers
	.venv/peers/bin/python -m pip install --quiet reframe-hpc
	touch $@

env: .venv/installed

.venv/installed: environment.yml pyproject.toml
	rm -rf .venv
ifeq ($(CONDA),)
	python3 -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[lab,dev]"
else
	"$(CONDA)" env create --quiet --yes --prefix ./.venv --file environment.yml
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --root-user-action ignore --editable .
endif
	$(BIN)/python -m compileall -q chpce_lab runners  # For shells that forbid writing bytecode.
	touch $@
