PYTHON ?= python3
RUN := .venv/bin/python
BPFIX := $(RUN) -m bpfix

.PHONY: help install reproduce figures all test lint bench clean

help: ## list these targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12

install: .venv/installed ## create .venv with bpfix and its tools, and compile the common kernels
	$(RUN) scripts/compile_exact.py
	$(BPFIX) infer examples/frustrated_grid.uai --method prune > /dev/null
	$(BPFIX) infer examples/frustrated_grid.uai --method repair --max-width 1 --max-clamped 0 > /dev/null
	$(BPFIX) infer examples/frustrated_grid.uai --max-width 1 --max-clamped 0 > /dev/null

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("bpfix needs Python 3.11+: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(RUN) -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

reproduce: .venv/installed ## run the paper's sweep, draw its figures and compare; ARGS="key=value …" changes the sweep
	@folders=$$($(BPFIX) run $(ARGS)) && printf '%s\n' "$$folders" | while IFS= read -r folder; do \
		if [ -d "$$folder" ]; then $(BPFIX) plot "$$folder" && $(BPFIX) compare "$$folder" || exit; \
		else printf '%s\n' "$$folder"; fi; \
	done

figures: .venv/installed ## redraw every run under results/, with no inference
	@$(RUN) scripts/plot_all.py

all: .venv/installed ## rebuild every experiment and figure
	$(BPFIX) run -m experiment=paper,grid,large,convex,methods
	$(RUN) scripts/plot_all.py
	$(RUN) scripts/theory_figure.py
	$(BPFIX) explain examples/dense.csv --out figures/explain/dense.png
	$(RUN) scripts/wide/error_against_time.py
	$(BPFIX) compare results/paper

test: .venv/installed ## run the tests
	$(RUN) -m pytest --numprocesses 2 --dist worksteal

lint: .venv/installed ## run ruff on all code, and mypy on the source
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

bench: .venv-bench/installed ## time bpfix beside its peers; ARGS="peers|networks|questions|release|features" picks a part
	.venv-bench/bin/python scripts/benchmarks/main.py $(ARGS)

# PGMax declares TensorFlow, Jupyter and Sphinx as dependencies, but needs none to run. pgmpy only lends its networks.
.venv-bench/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --constraint constraints.txt --editable . \
		jax==0.7.2 pygms==0.4.1 pyagrum dwave-samplers==1.8.0 absl-py cvxpy threadpoolctl
	.venv-bench/bin/python -m pip install --quiet --no-deps pgmax==0.6.1 pgmpy==1.1.2
	@touch $@

clean: ## remove environments and build files; results, figures and the cache stay
	rm -rf .venv .venv-bench build dist *.egg-info .pytest_cache .mypy_cache .ruff_cache .hypothesis
	find bpfix conf scripts tests -name __pycache__ -prune -exec rm -rf {} +
