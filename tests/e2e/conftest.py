"""Fixtures for the end-to-end tests. Each module of harness/ shows its own use.

    /usr/bin/python3 -m pytest tests/e2e/test_answers.py -k sqlite

IDEMPROXY_BINARY names the binary under test, if it is not build/idemproxy.
"""

import contextlib
import itertools
import resource

import pytest

pytest.register_assert_rewrite("harness")

from harness import (  # noqa: E402
    Authority, Daemon, H2Upstream, PgBouncer, Postgres, Redis, Relay, SANITIZED, Upstream)
from harness.redis_fleet import Cluster, SentinelGroup  # noqa: E402

_prefixes = (f"test{number}" for number in itertools.count())


def pytest_configure():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def pytest_runtest_setup(item):
    if SANITIZED and item.get_closest_marker("heavy"):
        pytest.skip("runs on the plain build only")


@pytest.fixture
def new_folder(tmp_path_factory):
    """Makes folders whose paths, unlike tmp_path, are short enough for unix sockets."""
    return lambda: tmp_path_factory.mktemp("t")


@pytest.fixture
def folder(new_folder):
    return new_folder()


@pytest.fixture
def cleanup():
    """`cleanup(thing)` returns it, and closes or stops it after the test, last in first out."""
    with contextlib.ExitStack() as stack:
        def register(thing):
            stack.callback(getattr(thing, "close", None) or thing.stop)
            return thing
        yield register


@pytest.fixture
def start_upstream(cleanup):
    return lambda address=None, tls=None: cleanup(Upstream(address, tls))


@pytest.fixture
def start_h2_upstream(cleanup):
    return lambda **options: cleanup(H2Upstream(**options))


@pytest.fixture
def upstream(start_upstream):
    return start_upstream()


@pytest.fixture
def new_daemon(cleanup, new_folder, upstream):
    """Like start_daemon, but leaves the start to the test. `options` are those of Daemon."""
    def new(config=None, **options):
        daemon = cleanup(Daemon(new_folder(), {"upstream": {"url": upstream.url}}, **options))
        daemon.configure(config or {})
        return daemon
    return new


@pytest.fixture
def start_daemon(new_daemon):
    """Starts a daemon before `upstream`, on the default store, with `config` merged in."""
    return lambda config=None, **options: new_daemon(config, **options).start()


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def start_relay(cleanup):
    return lambda port, address=None: cleanup(Relay(port, address))


@pytest.fixture
def start_redis(cleanup, new_folder):
    return lambda *options, conf="": cleanup(Redis(new_folder(), *options, conf=conf)).start()


@pytest.fixture
def redis(start_redis):
    """This test's own, to stop or misconfigure."""
    return start_redis()


@pytest.fixture
def start_sentinels(cleanup, new_folder):
    return lambda tls=None, password=None, **shape: cleanup(
        SentinelGroup(new_folder, tls, password)).start(**shape)


@pytest.fixture
def start_cluster(cleanup, new_folder):
    return lambda tls=None, password=None, **shape: cleanup(
        Cluster(new_folder, tls, password)).start(**shape)


@pytest.fixture
def start_postgres(cleanup):
    return lambda **settings: cleanup(Postgres(**settings)).start()


@pytest.fixture
def postgres(start_postgres):
    """This test's own, to stop or misconfigure."""
    return start_postgres()


@pytest.fixture
def pgbouncer(cleanup, postgres):
    return cleanup(PgBouncer(postgres)).start()


@pytest.fixture(scope="session")
def session_redis(tmp_path_factory):
    """Shared between tests: leave it running, and use a prefix."""
    server = Redis(tmp_path_factory.mktemp("redis")).start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def session_postgres():
    """Shared between tests: leave it running, and use a prefix."""
    with contextlib.closing(Postgres()) as server:
        yield server.start()


def _store_section(request):
    if request.param == "sqlite":
        return {}
    if request.param == "memory":
        return {"url": "memory:"}
    server = request.getfixturevalue(f"session_{request.param}")
    return {"url": server.url, "prefix": next(_prefixes)}


@pytest.fixture(params=["sqlite", "memory", "redis", "postgres"])
def store(request):
    """An empty store of each kind, as a [store] section: `start_daemon({"store": store})`."""
    return _store_section(request)


@pytest.fixture(params=["sqlite", "redis", "postgres"])
def durable_store(request):
    """Those that outlast the daemon."""
    return _store_section(request)


@pytest.fixture(params=["redis", "postgres"])
def shared_store(request):
    """Those that several daemons can use at once."""
    return _store_section(request)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))
