# `make fuzz FUZZ_SECONDS=N` runs each tests/fuzz/fuzz_NAME.c under libFuzzer for N seconds, from
# the seeds in tests/fuzz/seeds/NAME; `make fuzz FUZZ=json` runs one. What a run learns, and any
# input that fails, stays in build/fuzz.

FUZZ_SECONDS ?= 3
FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(sort $(wildcard tests/fuzz/fuzz_*.c)))
FUZZ_PROGRAMS := $(FUZZ:%=$(BUILD)/tests/fuzz/fuzz_%)
FUZZ_RUNS := $(FUZZ:%=fuzz-run/%)

.PHONY: fuzz $(FUZZ_RUNS)
fuzz: | $(REQUESTED_DEPS)
	@$(MAKE) $(JOBS) CC=clang-22 BUILD=build/fuzz SANITIZE=fuzzer-no-link,address,undefined $(FUZZ_RUNS)

$(FUZZ_RUNS): fuzz-run/%: $(BUILD)/tests/fuzz/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	@$< -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=20 -artifact_prefix=$(BUILD)/$*- \
		$(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*) >$(BUILD)/$*.log 2>&1 \
		|| { tail -n 60 $(BUILD)/$*.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $(BUILD)/$*.log)"

$(BUILD)/tests/fuzz/%.o: SOURCE_FLAGS += -Itests/unit

$(FUZZ_PROGRAMS): %: %.o $(BUILD)/tests/unit/identity/sample.o $(ARCHIVE)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARY_LIBS)

-include $(FUZZ_PROGRAMS:%=%.d)
