# `make test` runs the unit and end-to-end tests, plain and then under AddressSanitizer and
# UndefinedBehaviorSanitizer. For a part: `make test-e2e PYTEST_FLAGS='-k tunnel'`.

# Debian's pytest belongs to Debian's Python, whichever comes first on PATH.
PYTHON ?= /usr/bin/python3
# The tests mostly wait, so more of them run at once than there are CPUs.
PYTEST_FLAGS ?= -q -n $(shell expr 2 + $$(nproc))

.PHONY: test test-suite test-e2e test-thread coverage
test: | $(REQUESTED_DEPS)
	@$(MAKE) $(JOBS) test-suite
	@$(MAKE) $(JOBS) test-suite SANITIZE=address,undefined

test-thread: | $(REQUESTED_DEPS)
	@$(MAKE) $(JOBS) test-suite SANITIZE=thread

# Builds everything first, so that no compiler competes with a test for the CPU.
test-suite: $(BUILD)/idemproxy
	@$(MAKE) --no-print-directory test-unit
	@$(MAKE) --no-print-directory test-e2e

test-e2e: $(BUILD)/idemproxy
	IDEMPROXY_BINARY=$< $(PYTHON) -m pytest tests/e2e $(PYTEST_FLAGS)

coverage: | $(REQUESTED_DEPS)
	$(RM) -r build/coverage
	@$(MAKE) $(JOBS) test-suite BUILD=build/coverage CFLAGS='-O1 -g --coverage -fprofile-update=atomic'
	gcovr --filter src/ --txt --html-details build/coverage/index.html build/coverage/src
