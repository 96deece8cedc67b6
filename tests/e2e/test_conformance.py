"""The store conformance suite, tests/unit/store, against each store that needs a server."""

import pytest

from harness.conformance import assert_conforms


@pytest.mark.parametrize("server", ["redis", "postgres", "pgbouncer"])
def test_store_conforms(request, server):
    assert_conforms(request.getfixturevalue(server).url)
