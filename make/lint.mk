# `make lint` runs every static check; each also has a target of its own.

C_FILES := $(sort $(shell find src tests docs -name node_modules -prune -o -name '*.[ch]' -print))
TIDY_TARGETS := $(addprefix lint-tidy/,$(filter %.c,$(C_FILES)))

# A folder of src/ may include only itself and those before it.
LAYERS := base net store http identity engine front upstream config claims proxy admin report daemon

.PHONY: lint lint-format lint-python lint-layers lint-warnings lint-musl lint-tidy $(TIDY_TARGETS)
lint: | $(REQUESTED_DEPS)
	@$(MAKE) $(JOBS) --keep-going --output-sync \
		lint-format lint-python lint-layers lint-warnings lint-musl lint-tidy

lint-format:
	@clang-format-22 --dry-run --Werror $(C_FILES)

lint-python:
	@$(PYTHON) -m flake8

lint-layers:
	@allowed=; status=0; \
	for layer in $(LAYERS); do \
		allowed="$$allowed$${allowed:+|}$$layer"; \
		if grep -rnP "^#include \"(?!($$allowed)/)" src/$$layer; then \
			echo "src/$$layer may include only $$allowed"; status=1; \
		fi; \
	done; \
	for layer in $(filter-out $(LAYERS),$(notdir $(wildcard src/*))); do \
		echo "src/$$layer is missing from LAYERS in make/lint.mk"; status=1; \
	done; \
	exit $$status

# Optimised, because some warnings come from the optimiser.
lint-warnings:
	@$(MAKE) --silent BUILD=build/lint CFLAGS='-O2 -D_FORTIFY_SOURCE=2' CPPFLAGS=-Werror \
		$(SOURCES:%.c=build/lint/%.o)

# musl's headers come first, then the other libraries'. A header that only glibc has fails on the
# macros that musl lacks.
lint-musl:
	@REALGCC=gcc musl-gcc -fsyntax-only -Wall -Werror $(SOURCE_FLAGS) -idirafter /usr/include \
		-idirafter /usr/include/$(shell gcc -print-multiarch) $(SOURCES)

lint-tidy: $(TIDY_TARGETS)

$(TIDY_TARGETS): lint-tidy/%:
	@clang-tidy-22 --quiet $* -- $(SOURCE_FLAGS) -Itests/unit -fno-caret-diagnostics

# A plugin includes the header as it is installed.
lint-tidy/docs/folder_store.c: SOURCE_FLAGS += -Isrc/store
