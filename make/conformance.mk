# `make conformance STORE=URL` runs the tests that every store must pass. They write records.

CONFORMANCE := $(BUILD)/tests/unit/store/test_conformance

.PHONY: conformance
conformance: export STORE_URL = $(or $(value STORE),$(error name the store: STORE=URL))
conformance: $(CONFORMANCE)
	$(CONFORMANCE)

test-e2e: $(CONFORMANCE)

# A plugin includes the header as it is installed.
lint-tidy/docs/folder_store.c: SOURCE_FLAGS += -Isrc/store
