PYTHON ?= python3
INSTALL = .venv/bin/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-long chaos search benchmarks

demo: .venv/.lab
	.venv/bin/slurmcd demo

# Choose tiers with TOXENV, as in `make test TOXENV=lint,unit`.
test: .venv/.dev
	.venv/bin/tox run

test-long: .venv/.dev
	.venv/bin/tox run -e long

chaos: .venv/.dev
	SLURMCD_CHAOS_ROUNDS=200 .venv/bin/slurmcd lab run -- .venv/bin/pytest -s tests/kind/test_chaos.py
	SLURMCD_CHAOS_ROUNDS=100 .venv/bin/slurmcd lab run --workers 3 -- .venv/bin/pytest -s -m long tests/kind/test_pods_under_chaos.py

# Seeds that search.jsonl has already are skipped, so a long run can be made in pieces.
FIRST ?= 6000000
COUNT ?= 2000
search: .venv/.dev
	.venv/bin/slurmcd lab run -- .venv/bin/python -m conformance.search $(FIRST) $(COUNT) --results search.jsonl

benchmarks: .venv/.dev
	.venv/bin/python -m benchmarks.check
	.venv/bin/python -m benchmarks.plan
	.venv/bin/python -m benchmarks.topology
	.venv/bin/python -m benchmarks.fleet
	.venv/bin/python -m benchmarks.idle
	.venv/bin/slurmcd lab run -- .venv/bin/python -m benchmarks.push_to_live
	.venv/bin/slurmcd lab run -- .venv/bin/python -m benchmarks.deep_queue
	.venv/bin/slurmcd lab run -- .venv/bin/python -m benchmarks.users
	.venv/bin/slurmcd lab run -- .venv/bin/python -m benchmarks.directory
	.venv/bin/slurmcd lab run -- .venv/bin/python -m benchmarks.waking
	.venv/bin/slurmcd lab run -- .venv/bin/python -m benchmarks.pods
	.venv/bin/slurmcd lab run -- .venv/bin/python -m benchmarks.side_by_side

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Python 3.11 or newer is needed: name it, as in make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.lab: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) --editable '.[lab]'
	@touch $@

.venv/.dev: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) --editable '.[lab,dev]'
	@touch $@ .venv/.lab
