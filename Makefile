# Each target sets up what it needs in .venv, which `make clean` removes.
PYTHON ?= python3
BIN := .venv/bin
TYPESCRIPT := typescript@7.1
CAN_USE_APT := [ "$$(id -u)" = 0 ] && [ "$$(. /etc/os-release && echo $$ID)" = debian ]
APT_INSTALL := apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends

.PHONY: demo test test-spark test-anndata lint bench docs screenshot chromium postgresql clean

demo: .venv/app.installed
	$(BIN)/clamix-widgets

test: .venv/test.installed chromium postgresql
	$(BIN)/pytest -m "not spark and not anndata" --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

test-spark: .venv/test.installed .venv/spark.installed
	$(BIN)/pytest -m spark

# Where h5py has no wheel, it needs Debian's libhdf5-dev and pkg-config.
test-anndata: .venv/test.installed .venv/anndata.installed
	$(BIN)/pytest -m anndata

lint: .venv/test.installed .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes --package $(TYPESCRIPT) tsc --project jsconfig.json

bench: .venv/bench.installed chromium
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/test.installed
	$(BIN)/python -m scripts.write_api

screenshot: .venv/test.installed chromium
	$(BIN)/python -m scripts.take_screenshots

# The system's Chromium if it has one or we may install it, and otherwise Playwright's own.
chromium: .venv/test.installed
	@if [ -n "$$CHROMIUM" ] || command -v chromium >/dev/null || command -v chromium-browser >/dev/null; then :; \
	elif $(CAN_USE_APT); then $(APT_INSTALL) chromium fonts-liberation fonts-noto-cjk; \
	else $(BIN)/playwright install chromium; fi

# The SQL tests start a server of their own. Without one installed they skip, except in CI.
postgresql:
	@if ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || command -v initdb >/dev/null; then :; \
	elif $(CAN_USE_APT); then $(APT_INSTALL) postgresql; fi

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

clean:
	rm -rf .venv
