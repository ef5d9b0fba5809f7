PYTHON ?= python3
INSTALL = .venv/bin/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test

demo: .venv/.slurmcd
	.venv/bin/slurmcd demo

# Choose tiers with TOXENV, as in `make test TOXENV=lint,unit`.
test: .venv/.tox
	.venv/bin/tox run

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Python 3.11 or newer is needed: name it, as in make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.slurmcd: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) --editable '.[lab]'
	@touch $@

.venv/.tox: .venv/pyvenv.cfg constraints.txt
	$(INSTALL) tox
	@touch $@
