# `make conformance STORE=URL` runs the tests that every store must pass. They write records.

CONFORMANCE := $(BUILD)/tests/unit/store/test_conformance

.PHONY: conformance
conformance: export STORE_URL = $(or $(value STORE),$(error name the store: STORE=URL))
conformance: $(CONFORMANCE)
	$(CONFORMANCE)

test-e2e: $(CONFORMANCE)
