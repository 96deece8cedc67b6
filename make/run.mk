# `make run` starts idemproxy before an example service. Ctrl-C stops both.

LISTEN ?= 127.0.0.1:8080

.PHONY: run
run: | $(REQUESTED_DEPS)
	@$(MAKE) $(JOBS) --silent all
	@exec python3 -B docs/example/demo.py $(BUILD)/idemproxy $(LISTEN)
