# Debian's packages: `make deps` for building and the example, `make test-deps` for the rest.

# Debian 12 and 13 have no GCC 16. With CC=clang-22, their Clang is installed and used.
BUILD_PACKAGES := $(filter clang-%,$(CC)) binutils libc6-dev make pkg-config \
	libevent-dev libhiredis-dev libssl-dev libsqlite3-dev libpq-dev zlib1g-dev libbrotli-dev libzstd-dev \
	libnghttp2-dev 'libllhttp-dev | node-llhttp' lowdown
EXAMPLE_PACKAGES := python3 curl
TEST_PACKAGES := check python3-pytest python3-pytest-xdist openssl ca-certificates util-linux \
	redis-server redis-sentinel postgresql pgbouncer nginx gunicorn \
	uwsgi uwsgi-plugin-python3 python3-django python3-requests python3-urllib3 \
	python3-psycopg2 python3-jwt nghttp2-client haproxy python3-hpack python3-grpcio \
	brotli zstd prometheus nftables iproute2 gcovr libfaketime jq python3-yaml
BENCH_PACKAGES := wrk libnginx-mod-http-lua lua-nginx-redis lua-cjson
LINT_PACKAGES := clang-22 clang-format-22 clang-tidy-22 libclang-rt-22-dev flake8 musl-tools

# `satisfy`, unlike `install`, takes alternatives.
APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get -q
APT_SATISFY := $(APT) satisfy -y --no-install-recommends

# For targets that may share a command line with these two, even under -j.
REQUESTED_DEPS := $(filter deps test-deps,$(MAKECMDGOALS))

# For a make within make: every CPU, unless the caller chose.
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) --no-print-directory

.PHONY: deps test-deps
deps:
	$(APT) update
	$(APT_SATISFY) $(BUILD_PACKAGES) $(EXAMPLE_PACKAGES)

test-deps: deps
	$(APT_SATISFY) $(TEST_PACKAGES) $(BENCH_PACKAGES) $(LINT_PACKAGES)
	npm ci --prefix tests/e2e --engine-strict --ignore-scripts --no-audit --no-fund
