"""What the end-to-end tests are built from. The fixtures are in conftest.py.

    def test_a_retry_gets_the_first_answer(start_daemon, upstream, store):
        daemon = start_daemon({"store": store, "idempotency": {"ttl": "1h"}})
        first, retry = daemon.post("key"), daemon.post("key")
        assert (retry.outcome, retry.body) == ("replayed", first.body)
        assert upstream.executions() == 1
"""

from .certificates import Authority, Certificate
from .client import Client, Connection, Response, format_request
from .daemon import BINARY, ROOT, SANITIZED, Daemon, format_ini, run_idemproxy
from .ports import free_port
from .postgres import PgBouncer, Postgres
from .process import Server
from .redis_server import Redis, RedisError
from .relay import Relay
from .upstream import Barrier, Call, Upstream, answer, hang_up, raw, reset
from .waiting import PATIENCE, wait_until
from .wire import LAST_CHUNK, Closed, chunk

__all__ = [
    "Authority", "BINARY", "Barrier", "Call", "Certificate", "Client", "Closed", "Connection",
    "Daemon", "LAST_CHUNK", "PATIENCE", "PgBouncer", "Postgres", "ROOT", "Redis", "RedisError",
    "Relay", "Response", "SANITIZED", "Server", "Upstream", "answer", "chunk", "format_ini",
    "format_request", "free_port", "hang_up", "raw", "reset", "run_idemproxy", "wait_until",
]
