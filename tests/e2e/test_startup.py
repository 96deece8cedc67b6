"""How the daemon fits itself to the machine, and to systemd."""

import contextlib
import ctypes
import os
import select
import signal
import socket
from pathlib import Path

import pytest

from harness import PATIENCE, Client, free_port, wait_until

PING = b"WATCHDOG=1"


def workers(daemon):
    """Their thread ids."""
    return [int(task.name) for task in Path(f"/proc/{daemon.pid}/task").iterdir()
            if (task / "comm").read_text() == "worker\n"]


def test_workers_follow_the_setting_or_the_cpu_affinity(start_daemon):
    assert len(workers(start_daemon({"server": {"workers": 3}}))) == 3
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    assert len(workers(start_daemon({"server": {"workers": "auto"}}, wrapper=one_cpu))) == 1


def test_the_file_limit_is_raised_and_max_connections_lowered_to_fit(start_daemon):
    daemon = start_daemon(wrapper=["prlimit", "--nofile=64:448"])
    daemon.wait_for_line("max_connections is lowered from 20000 to 144 to fit the limit of 448 ")
    assert daemon.post("key").outcome == "created"


def test_a_port_in_use_is_named(new_daemon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        daemon = new_daemon({"server": {"listen": address}}).start(wait=False)
        assert daemon.wait() == 1
    assert daemon.lines(f"cannot listen on {address}: Address (already )?in use", level="error")


def test_a_state_directory_that_cannot_be_made_is_named(new_daemon, folder):
    (folder / "file").touch()
    daemon = new_daemon(env={"STATE_DIRECTORY": folder / "file/state"}).start(wait=False)
    assert daemon.wait() == 1
    assert daemon.lines("cannot create .*file/state.*STATE_DIRECTORY")


@pytest.fixture
def supervised(new_daemon, folder):
    """A daemon with a watchdog, and the socket on which systemd would hear from it."""
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind(str(folder / "notify"))
    manager.settimeout(PATIENCE)
    daemon = new_daemon(env={"NOTIFY_SOCKET": folder / "notify", "WATCHDOG_USEC": 150_000})
    yield daemon.start(wait=False), manager
    manager.close()


def next_state(manager, skipping=None):
    while (state := manager.recv(4096).split(b"\n")[0]) == skipping:
        pass
    return state


def test_systemd_hears_of_each_state(supervised):
    daemon, manager = supervised
    assert next_state(manager) == b"READY=1"
    daemon.signal(signal.SIGHUP)
    assert [next_state(manager, PING) for _ in range(2)] == [b"RELOADING=1", b"READY=1"]
    daemon.signal(signal.SIGTERM)
    assert next_state(manager, PING) == b"STOPPING=1"
    manager.close()
    assert daemon.wait() == 0


@contextlib.contextmanager
def frozen(thread):
    """Stops one thread, as a debugger does."""
    seize, interrupt, detach, wait_for_any_kind = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, thread, None, None) != 0:
        pytest.skip("this system does not allow ptrace")
    ptrace(interrupt, thread, None, None)
    os.waitpid(thread, wait_for_any_kind)
    try:
        yield
    finally:
        ptrace(detach, thread, None, None)


def test_the_watchdog_is_silent_while_a_worker_is_stuck(supervised):
    daemon, manager = supervised
    assert [next_state(manager) for _ in range(3)] == [b"READY=1", PING, PING]

    def fell_silent():
        return not (select.select([manager], [], [], 0.5)[0] and manager.recv(4096))

    with frozen(workers(daemon)[-1]):
        wait_until(fell_silent, "the pings to end")
    assert next_state(manager) == PING


@pytest.fixture
def activate(new_daemon, cleanup):
    """A daemon that gets a socket of this name as from systemd, and that socket's address."""
    def new(name, config=None):
        held = cleanup(socket.create_server(("127.0.0.1", free_port())))
        hand_over = ["sh", "-c", 'LISTEN_PID=$$ exec "$@" 3<&0 </dev/null', "sh"]
        daemon = new_daemon(config, env={"LISTEN_FDS": 1, "LISTEN_FDNAMES": name},
                            wrapper=hand_over, stdin=held)
        return daemon, held.getsockname()
    return new


def test_a_socket_from_systemd_replaces_listen_and_outlasts_a_restart(activate, upstream):
    daemon, address = activate("idemproxy.socket")
    daemon.start()
    assert Client(address).post("key").outcome == "created"
    with pytest.raises(ConnectionRefusedError):
        daemon.connect()

    assert daemon.stop() == 0
    with Client(address).begin("key") as waiting:
        daemon.start()
        assert waiting.read_response().outcome == "replayed"
    assert upstream.executions() == 1


def test_a_socket_named_tls_speaks_tls(activate, authority):
    certificate = authority.issue()
    daemon, address = activate("tls", {"server": {"tls_cert": certificate.cert,
                                                  "tls_key": certificate.key}})
    daemon.start()
    assert Client(address, authority.client_context()).post("key").outcome == "created"


def test_sockets_meant_for_another_process_are_left_alone(start_daemon):
    assert start_daemon(env={"LISTEN_PID": 1, "LISTEN_FDS": 1}).post("key").outcome == "created"


def test_what_is_passed_must_be_a_listening_socket(new_daemon):
    daemon = new_daemon(env={"LISTEN_FDS": 1, "LISTEN_FDNAMES": "web"},
                        wrapper=["sh", "-c", 'LISTEN_PID=$$ exec "$@" 3</dev/null', "sh"])
    assert daemon.start(wait=False).wait() == 1
    assert daemon.lines('socket "web" from systemd needs ListenStream=')


def test_a_socket_named_tls_needs_a_certificate(activate):
    daemon, _ = activate("tls")
    assert daemon.start(wait=False).wait() == 1
    assert daemon.lines("needs tls_cert and tls_key")
