# `make` builds build/idemproxy. The other targets are in make/, one file to a topic.

VERSION := 0.2.0

# Tests build into build/test without link-time optimisation, which would make every edit cost a
# whole compilation for each program. Setting CFLAGS, or naming another target too, turns this off.
OPTIMIZED := -O2 -g -fno-plt -fstack-protector-strong -D_FORTIFY_SOURCE=2
TEST_GOALS := test-suite test-unit test-e2e test-docs build/test/%
GOALS := $(filter-out clean deps test-deps,$(MAKECMDGOALS))
ifeq ($(if $(GOALS),$(filter-out $(TEST_GOALS),$(GOALS)),all)$(SANITIZE)$(CFLAGS),)
BUILD ?= build/test
CFLAGS := $(OPTIMIZED)
endif

# SANITIZE=address,undefined or SANITIZE=thread builds into a folder of its own.
comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
CFLAGS ?= $(if $(SANITIZE),-O1 -g,$(OPTIMIZED) -flto=auto)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla

# Expanded late, so that `make deps run` sees what `deps` installed.
LIBRARIES = libevent_core libevent_extra hiredis openssl sqlite3 libpq zlib libbrotlidec \
	libzstd libnghttp2
LIBRARY_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES)))
# libpq is loaded when a PostgreSQL store is named.
LIBRARY_LIBS = $(shell pkg-config --libs $(filter-out libpq,$(LIBRARIES))) -pthread -ldl

# Debian 12 ships llhttp as C sources; later systems have a library.
LLHTTP_SOURCE ?= /usr/share/llhttp
ifeq ($(shell pkg-config --exists libllhttp 2>/dev/null && echo found),found)
LIBRARIES += libllhttp
else
LLHTTP_CFLAGS := -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
LLHTTP_OBJECTS := $(addprefix $(BUILD)/llhttp/,api.o http.o llhttp.o)
endif

SOURCE_FLAGS = -std=c23 -D_GNU_SOURCE -DOPENSSL_API_COMPAT=10101 \
	-DIDEMPROXY_VERSION='"$(VERSION)"' -Isrc $(LIBRARY_CFLAGS) $(LLHTTP_CFLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(SANITIZER_FLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now

SOURCES := $(sort $(shell find src -name '*.c'))
MAIN_OBJECT := $(BUILD)/src/daemon/main.o
OBJECTS := $(filter-out $(MAIN_OBJECT),$(SOURCES:%.c=$(BUILD)/%.o)) $(LLHTTP_OBJECTS)
ARCHIVE := $(BUILD)/libidemproxy.a

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/idemproxy

$(BUILD)/idemproxy: $(MAIN_OBJECT) $(OBJECTS)
	$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(ARCHIVE): $(OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

# Says what is needed, where an older compiler would only fail on a flag.
$(BUILD)/compiler-checked:
	@printf '#if __GNUC__ < 16 && __clang_major__ < 22\n#error\n#endif\n' | $(CC) -E - >/dev/null 2>&1 \
		|| { echo '$(CC) is not GCC 16 or Clang 22, or later. On Debian, run:' \
		'export CC=clang-22; make deps' >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

$(BUILD)/%.o: %.c | $(BUILD)/compiler-checked
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/llhttp/%.o:
	@mkdir -p $(@D)
	$(CC) $(LLHTTP_CFLAGS) $(CFLAGS) $(SANITIZER_FLAGS) -c -o $@ $(LLHTTP_SOURCE)/$*.c

clean:
	$(RM) -r build

include $(sort $(wildcard make/*.mk))
-include $(SOURCES:%.c=$(BUILD)/%.d)
