# docker build -t idemproxy .
# docker run -p 8080:8080 -v idemproxy:/var/lib/idemproxy \
#     -e IDEMPROXY_UPSTREAM_URL=http://app:3000 idemproxy

# For Debian 13: --build-arg BASE=debian:trixie-slim
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /source
# Debian has no GCC 16 yet.
ENV CC=clang-22
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY Makefile ./
COPY make/deps.mk make/
RUN mkdir src && make deps
COPY src src
RUN make -j"$(nproc)" && strip build/idemproxy
# The packages of the libraries that it links. Their names differ between releases.
RUN objdump -p build/idemproxy | awk '$1 == "NEEDED" { print "*/" $2 }' | xargs dpkg -S > owners \
    && cut -d : -f 1 owners > packages

FROM ${BASE}
COPY --from=build /source/packages /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libpq5 $(cat /tmp/packages) \
    && rm -r /var/lib/apt/lists/* /tmp/packages \
    && useradd --uid 10001 --home-dir /var/lib/idemproxy --shell /usr/sbin/nologin idemproxy \
    && install -d -m 700 -o idemproxy -g idemproxy /var/lib/idemproxy
COPY --from=build /source/build/idemproxy /usr/bin/

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV STATE_DIRECTORY=/var/lib/idemproxy \
    IDEMPROXY_SERVER_LISTEN=0.0.0.0:8080 \
    IDEMPROXY_ADMIN_LISTEN=0.0.0.0:9180
VOLUME /var/lib/idemproxy
EXPOSE 8080 9180
ENTRYPOINT ["idemproxy"]
