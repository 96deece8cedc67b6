"""Runs the store conformance suite, which `make test-e2e` builds beside the binary.

    assert_conforms(redis.url, STORE_PASSWORD="secret", STORE_CA_FILE=path)
"""

import subprocess

from .daemon import BINARY, SANITIZER_REPORT, environment

SUITE = BINARY.parent / "tests/unit/store/test_conformance"


def run_conformance(url, **env):
    env = {"STORE_URL": url, **env}
    return subprocess.run([SUITE], env=environment(env), text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=300)


def assert_conforms(url, **env):
    done = run_conformance(url, **env)
    assert done.returncode == 0 and not SANITIZER_REPORT.search(done.stdout), done.stdout
