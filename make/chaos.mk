# `make chaos` runs the whole fault campaign. For a part: `make chaos CHAOS_FLAGS='--faults 50'`.

.PHONY: chaos
chaos: $(BUILD)/idemproxy
	IDEMPROXY_BINARY=$< PYTHONPATH=tests:tests/e2e $(PYTHON) -m chaos $(CHAOS_FLAGS)
