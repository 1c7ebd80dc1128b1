# Formatters and linters. They are pinned and come from PyPI, so that every machine gives the same
# verdict; clang-tidy before 16 cannot read libstdc++'s ranges.

LINT_TOOLS := build/lint/bin
LINT_JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
FORMATTED = $(call sources,'*.c' '*.h' '*.cpp' '*.hpp' '*.cu' '*.cuh')
TIDY = xargs -r -P $(LINT_JOBS) -I {} $(LINT_TOOLS)/clang-tidy --quiet {}

.PHONY: lint lint-format lint-tidy lint-python format

lint: lint-format lint-python lint-tidy

lint-format: $(LINT_TOOLS)/.installed
	@$(LINT_TOOLS)/clang-format --dry-run --Werror $(FORMATTED)

lint-tidy: $(LINT_TOOLS)/.installed build
	@printf '%s\n' $(call sources,'*.cpp') | $(TIDY) -p build/dev

lint-python: $(LINT_TOOLS)/.installed build
	$(LINT_TOOLS)/ruff format --check .
	$(LINT_TOOLS)/ruff check .
	.venv/bin/python -m mypy

format: $(LINT_TOOLS)/.installed
	@$(LINT_TOOLS)/clang-format -i $(FORMATTED)
	$(LINT_TOOLS)/ruff check --fix-only .
	$(LINT_TOOLS)/ruff format .

$(LINT_TOOLS)/.installed: make/lint-requirements.txt
	python3 -m venv build/lint
	$(LINT_TOOLS)/pip install --quiet --requirement $<
	touch $@
