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

test: .venv/installed
	$(BIN)/python -m pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet torch==2.13.0 --editable '.[dev]'
	touch $@
