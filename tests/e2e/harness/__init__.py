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
from .h2_client import H2Connection, Reset, request_fields
from .h2_upstream import H2Upstream, reset_stream
from .h2_wire import Error, Frame, Kind, Setting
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
    "Daemon", "Error", "Frame", "H2Connection", "H2Upstream", "Kind", "LAST_CHUNK", "PATIENCE",
    "PgBouncer", "Postgres", "ROOT", "Redis", "RedisError", "Relay", "Reset", "Response",
    "SANITIZED", "Server", "Setting", "Upstream", "answer", "chunk", "format_ini", "format_request",
    "free_port", "hang_up", "raw", "request_fields", "reset", "reset_stream", "run_idemproxy",
    "wait_until",
]
