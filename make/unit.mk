# Each tests/unit/**/test_*.c is a Check program of its own; the other files there are shared.

UNIT_SOURCES := $(sort $(shell find tests/unit -name '*.c'))
UNIT_MAINS := $(foreach file,$(UNIT_SOURCES),$(if $(filter test_%,$(notdir $(file))),$(file)))
UNIT_PROGRAMS := $(UNIT_MAINS:%.c=$(BUILD)/%)
UNIT_SUPPORT := $(BUILD)/tests/unit/support.a

.PHONY: test-unit
test-unit: $(UNIT_PROGRAMS)
	@set -e; for program in $^; do $$program; done

$(BUILD)/tests/unit/%.o: SOURCE_FLAGS += -Itests/unit
$(BUILD)/tests/unit/%.o: WARNINGS := -Wall -Wextra

$(UNIT_SUPPORT): $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(UNIT_MAINS),$(UNIT_SOURCES)))
	$(RM) $@
	$(AR) rcs $@ $^

$(UNIT_PROGRAMS): %: %.o $(UNIT_SUPPORT) $(ARCHIVE)
	$(LINK) -o $@ $^ $(LIBRARY_LIBS) $(shell pkg-config --libs check)

-include $(UNIT_SOURCES:%.c=$(BUILD)/%.d)
