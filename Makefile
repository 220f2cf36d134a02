PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

# Slots from their names alone, and then the paper's model trained on the sample corpus.
run: .venv/installed
	$(BIN)/spacy-pcd tag --slots origin,destination,date,passenger_count \
		"I need a ferry from Oban to Mull on Friday for three people" \
		"any trains to Leeds tomorrow?" \
		"thanks, that's all"
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m spacy project run all

# Idle threads of one worker must sleep, or they spin on the core that the other needs.
test: .venv/installed
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile torch==2.13.0 --editable '.[dev]'
	touch $@
