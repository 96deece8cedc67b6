# `make bench` measures the daemon beside nginx; `make bench ROWS=first,stores` runs a part, and
# `make bench-docs` publishes the results. docs/performance.md has the other settings.

BENCH_PEERS := $(addprefix $(BUILD)/tests/bench/,upstream pacer h2_load)
BENCH_SHARED := $(addprefix $(BUILD)/tests/bench/,message.o h2.o grpc_service.o)
BENCH_PLUGIN := $(BUILD)/tests/bench/folder_store.so
BENCH = IDEMPROXY_BINARY=$(BUILD)/idemproxy PYTHONPATH=tests/e2e $(PYTHON) tests/bench/bench.py

.PHONY: bench bench-deps bench-docs
bench: $(BUILD)/idemproxy $(BENCH_PEERS) $(BENCH_PLUGIN) $(BUILD)/tests/bench/fingerprint
	@$(BENCH) run

bench-docs:
	@$(BENCH) docs

# Only PERF=1 needs more than the tests do.
bench-deps: test-deps
	$(APT_SATISFY) linux-perf

$(BENCH_PEERS): %: %.o $(BENCH_SHARED) $(ARCHIVE)
	$(LINK) -o $@ $^ -lnghttp2

$(BENCH_PLUGIN): docs/folder_store.c src/store/idemproxy_store.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -Isrc/store -shared -fPIC -o $@ $<

-include $(BENCH_PEERS:%=%.d) $(BENCH_SHARED:.o=.d)
