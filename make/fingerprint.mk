# `make bench-fingerprint` times the comparison of bodies by value, without the network.

FINGERPRINT_BENCH := $(BUILD)/tests/bench/fingerprint

.PHONY: bench-fingerprint
bench-fingerprint: $(FINGERPRINT_BENCH)
	@$<

$(FINGERPRINT_BENCH).o: SOURCE_FLAGS += -Itests/unit

$(FINGERPRINT_BENCH): %: %.o $(BUILD)/tests/unit/identity/sample.o $(ARCHIVE)
	$(LINK) -o $@ $^ $(LIBRARY_LIBS)

-include $(FINGERPRINT_BENCH).d
