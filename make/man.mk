# `make man` turns two pages of docs/ into man pages. `make docs` writes the option reference in
# docs/configuration.md anew from the table of options, and `make test` fails until it has.

LOWDOWN ?= lowdown

.PHONY: man docs test-docs
man: $(BUILD)/man/idemproxy.8 $(BUILD)/man/idemproxy.ini.5

$(BUILD)/man/idemproxy.8: docs/cli.md
$(BUILD)/man/idemproxy.8: SUMMARY := reverse proxy that makes an HTTP service safe to retry
$(BUILD)/man/idemproxy.ini.5: docs/configuration.md
$(BUILD)/man/idemproxy.ini.5: SUMMARY := configuration file of idemproxy

# The last step turns hyphenation off, which would break options and paths.
$(BUILD)/man/idemproxy.8 $(BUILD)/man/idemproxy.ini.5: docs/tools/man.sed
	@mkdir -p $(@D)
	printf '# NAME\n\n%s - %s\n' $(basename $(@F)) '$(SUMMARY)' > $@.md
	sed -Ef $< $(filter %.md,$^) >> $@.md
	$(LOWDOWN) -s -Tman --out-no-smarty -M title=$(basename $(@F)) \
		-M section=$(subst .,,$(suffix $@)) -M source='idemproxy $(VERSION)' -o $@ $@.md
	sed -i '/^\.TH/a .nh\n.ad l' $@

$(BUILD)/docs/tools/options: %: %.o $(ARCHIVE)
	$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/docs/configuration.md: docs/configuration.md $(BUILD)/docs/tools/options
	sed '/^<!-- From here/q' $< > $@
	$(BUILD)/docs/tools/options >> $@
	sed -n '/^<!-- End of/,$$p' $< >> $@

docs: $(BUILD)/docs/configuration.md
	cp $< docs/configuration.md

test-docs: $(BUILD)/docs/configuration.md man
	@diff -u docs/configuration.md $< || { echo 'Run `make docs`.'; exit 1; }

test-suite: test-docs

-include $(BUILD)/docs/tools/options.d
