# `make install`, `make deb`, and `make test-install`, which tries both and the image as root.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc

INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/idemproxy/idemproxy.ini
INSTALL_DATA := install -D -m 644 -t

.PHONY: install uninstall deb test-install
install: $(BUILD)/idemproxy man
	install -D -t "$(DESTDIR)$(BINDIR)" $<
	$(INSTALL_DATA) "$(DESTDIR)$(INCLUDEDIR)" src/store/idemproxy_store.h
	$(INSTALL_DATA) "$(DESTDIR)$(DATADIR)/man/man8" $(BUILD)/man/idemproxy.8
	$(INSTALL_DATA) "$(DESTDIR)$(DATADIR)/man/man5" $(BUILD)/man/idemproxy.ini.5
	$(INSTALL_DATA) "$(DESTDIR)$(DATADIR)/doc/idemproxy" docs/*.md docs/folder_store.c
	$(INSTALL_DATA) "$(DESTDIR)$(DATADIR)/idemproxy/examples" conf/examples/*.ini conf/kubernetes.yaml
	$(INSTALL_DATA) "$(DESTDIR)$(DATADIR)/idemproxy/monitoring" conf/monitoring/*
	$(INSTALL_DATA) "$(DESTDIR)$(UNITDIR)" systemd/idemproxy.service systemd/idemproxy.socket
	sed -i 's|/usr/bin/|$(BINDIR)/|; s|/etc/idemproxy/|$(SYSCONFDIR)/idemproxy/|' \
		"$(DESTDIR)$(UNITDIR)"/idemproxy.service "$(DESTDIR)$(UNITDIR)"/idemproxy.socket
	test -e "$(INSTALLED_CONFIG)" || install -D -m 644 conf/idemproxy.ini "$(INSTALLED_CONFIG)"

# Leaves the configuration and the records.
uninstall:
	$(RM) -r "$(DESTDIR)$(BINDIR)/idemproxy" "$(DESTDIR)$(INCLUDEDIR)/idemproxy_store.h" \
		"$(DESTDIR)$(DATADIR)/man/man8/idemproxy.8" "$(DESTDIR)$(DATADIR)/man/man5/idemproxy.ini.5" \
		"$(DESTDIR)$(DATADIR)/doc/idemproxy" "$(DESTDIR)$(DATADIR)/idemproxy" \
		"$(DESTDIR)$(UNITDIR)/idemproxy.service" "$(DESTDIR)$(UNITDIR)/idemproxy.socket"

# In a copy, because dpkg-buildpackage cleans its tree and writes to the folder above.
deb: | $(REQUESTED_DEPS)
	$(RM) -r build/deb
	mkdir -p build/deb/source
	cp -r LICENSE Makefile conf debian docs make src systemd tests build/deb/source
	cd build/deb/source && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign
	cp build/deb/idemproxy_$(VERSION)_*.deb build/

.PHONY: deb-deps test-install-deps
deb-deps: deps
	$(APT_SATISFY) build-essential debhelper 'gcc (>= 4:16) | clang-22'

test-install-deps: deb-deps
	$(APT_SATISFY) buildah debootstrap git python3-pytest systemd-container

test-install: deb
	$(PYTHON) -m pytest tests/install $(INSTALL_PYTEST_FLAGS)
