# Needs only Python, pip and make: uv is fetched into .tools if it is missing, and finds or fetches the right Python.
UV ?= $(shell uv --version >/dev/null 2>&1 && echo uv || echo .tools/bin/uv)
RUN := $(UV) run --frozen
STUBS ?= proto

.PHONY: demo test lint stubs benchmark

demo: | $(UV)
	$(RUN) --no-dev incumbent demo

# Tests start many processes, each of which would compile its libraries anew where Python may not cache bytecode.
test: | $(UV)
	$(RUN) --compile-bytecode pytest $(ARGS)

lint: | $(UV)
	$(UV) lock --check
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) buf lint proto
	fresh=$$(mktemp -d) && $(MAKE) stubs STUBS=$$fresh && \
		for file in $$fresh/incumbent_proto/v1/*; do cmp $$file proto/$${file#$$fresh/} || exit 1; done && rm -r $$fresh

stubs: | $(UV)
	$(RUN) python -m grpc_tools.protoc -Iproto --python_out=$(STUBS) --pyi_out=$(STUBS) proto/incumbent_proto/v1/*.proto

benchmark: | $(UV)
	$(RUN) python benchmarks/speed.py $(ARGS)

.PHONY: uv
uv:

# In this folder, pyenv would refuse to start any Python but the one in .python-version, which uv may have yet to fetch.
.tools/bin/uv:
	cd / && python3 -m pip install --quiet --target "$(CURDIR)/.tools" uv
