"""The command line, and the ways a configuration gets in."""

import os
import re

import pytest

from harness import ROOT, Client, free_port, run_idemproxy

UPSTREAM = "[upstream]\nurl = http://127.0.0.1:3000\n"


@pytest.mark.parametrize("text, env, message", [
    ("[idempotency]\ndry_run = on", {}, 'unknown key "dry_run" in [idempotency]'),
    ("[server]\nport = 80", {}, 'unknown key "port" in [server]'),
    ("[cache]", {}, "unknown section [cache]"),
    ("[upstream slow]\nurl = http://b\n[route a]\npath = /a\nupstream = bank", {},
     "there is no [upstream bank]"),
    ("", {"IDEMPROXY_IDEMPOTENCY_DRY_RUN": "on"}, "unknown setting"),
])
def test_a_name_that_is_not_near_gets_no_suggestion(folder, text, env, message):
    (folder / "my.ini").write_text(f"[upstream]\nurl = http://a\n{text}\n")
    done = run_idemproxy("-t", "-c", folder / "my.ini", env=env)
    assert done.returncode == 1 and done.stderr.endswith(message + "\n")


@pytest.fixture
def run_on(folder):
    """Runs the binary on a file with this text."""
    def run(text, *arguments, **options):
        (folder / "my.ini").write_text(text)
        return run_idemproxy(*arguments, "-c", "my.ini", cwd=folder, **options)
    return run


def test_version_and_help_need_no_configuration():
    assert re.fullmatch(r"idemproxy \d+\.\d+\.\d+\n", run_idemproxy("-V").stdout)
    done = run_idemproxy("-c", "absent.ini", "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert "--upstream URL" in done.stdout


def test_the_manual_has_every_option_of_the_help():
    manual = (ROOT / "docs/cli.md").read_text()
    options = set(re.findall(r"--[a-z-]+", run_idemproxy("-h").stdout))
    assert options and {option for option in options if option not in manual} == set()


@pytest.mark.parametrize("arguments, message", [
    (["--stor3=redis://:secret@db"], "unknown option --stor3\n"),
    (["-c"], "-c needs a value"),
    (["--store", ""], "--store needs a value"),
    (["--listen", "a:1", "--listen", "b:1"], "--listen is given twice"),
    (["-t", "schema"], "only one of"),
    (["my.ini"], "did you mean -c my.ini?"),
])
def test_a_wrong_command_line_is_explained(arguments, message):
    done = run_idemproxy(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_without_an_upstream_it_says_how_to_give_one():
    done = run_idemproxy()
    assert done.returncode == 1
    assert "--upstream URL" in done.stderr


@pytest.mark.parametrize("arguments", [[], ["-t"], ["-T"]])
def test_a_typo_gets_file_line_and_the_nearest_name(run_on, arguments):
    done = run_on(UPSTREAM + "\n[idempotency]\nrequierd = on\n", *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(r'my.ini:5: .*"requierd".*did you mean "required"\?\n', done.stderr)


def test_a_check_reports_an_unreachable_route(run_on):
    done = run_on(UPSTREAM + "[route all]\npath = /v1/**\n[route pay]\npath = /v1/pay\n", "-t")
    assert done.returncode == 0
    assert done.stderr.startswith("my.ini:5: [route pay] is unreachable")


@pytest.mark.parametrize("line, name", [(4, "tls_cert"), (5, "tls_key"), (6, "tls_client_ca")])
def test_an_unusable_tls_file_is_told_at_its_own_line(run_on, authority, line, name):
    cert, key = authority.issue()
    files = {"tls_cert": cert, "tls_key": key, "tls_client_ca": authority.cert, name: "absent.pem"}
    done = run_on(UPSTREAM + "[server]\n" + "".join(f"{k} = {v}\n" for k, v in files.items()), "-t")
    assert done.stderr.startswith(f"my.ini:{line}: {name}: ")


def test_a_check_touches_nothing(run_on, folder):
    done = run_on(UPSTREAM, "-t", env={"STATE_DIRECTORY": folder / "state"})
    assert (done.returncode, done.stderr) == (0, "")
    assert os.listdir(folder) == ["my.ini"]


def test_printing_hides_secrets_and_loads_again(run_on, folder):
    (folder / "password").write_text("hunter2\n")
    printed = run_on(UPSTREAM + "[store]\nsentinel_password_file = password\n", "-T",
                     "--store", "redis+sentinel://me:hunter2@db:26379/main").stdout
    assert "url = redis+sentinel://me:***@db:26379/main\n" in printed
    assert "ttl = 24h\n" in printed
    assert "hunter2" not in printed
    assert run_on(printed, "-T").stdout == printed


def test_the_schema_follows_the_prefix_and_needs_no_secrets(run_on):
    done = run_on("[store]\nurl_file = absent\nprefix = shop\n", "schema")
    assert done.returncode == 0
    assert re.search(r"CREATE TABLE .*shop_records", done.stdout)


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/**/*.ini")), ids=lambda path: path.name)
def test_each_shipped_file_is_free_of_faults(path, folder):
    done = run_idemproxy("-t", "-c", path, env={"STATE_DIRECTORY": folder})
    assert (done.returncode, done.stderr) == (0, "")


def test_what_the_sample_file_comments_out_works_too(run_on):
    done = run_on(re.sub(r"(?m)^;", "", (ROOT / "conf/idemproxy.ini").read_text()), "-T")
    assert "[route payments]" in done.stdout


def assert_guards(client, upstream):
    assert [client.post("key").outcome for _ in range(2)] == ["created", "replayed"]
    assert upstream.executions() == 1


def test_flags_alone_are_a_working_set_up(start_daemon, upstream, folder):
    port = free_port()
    daemon = start_daemon(arguments=["--upstream", upstream.url, f"--listen=127.0.0.1:{port}"],
                          env={"STATE_DIRECTORY": None, "XDG_STATE_HOME": None, "HOME": folder})
    assert_guards(Client(("127.0.0.1", port)), upstream)
    assert (folder / ".local/state/idemproxy/records.db").exists()
    daemon.wait_for_line(f"listening on 127.0.0.1:{port}; upstream 127.0.0.1:{upstream.port}; "
                         "store sqlite:")


def test_the_environment_alone_is_a_working_set_up(start_daemon, upstream, folder):
    daemon = start_daemon(arguments=[], env={"IDEMPROXY_SERVER_LISTEN": f"unix:{folder}/http",
                                             "IDEMPROXY_UPSTREAM_URL": upstream.url,
                                             "IDEMPROXY_STORE_URL": "memory:"})
    assert_guards(Client(folder / "http"), upstream)
    assert daemon.stop() == 0
    assert not (folder / "http").exists()


def test_a_password_file_from_windows_opens_the_store(start_daemon, upstream, redis, folder):
    redis.call("ACL", "SETUSER", "proxy", "on", ">p#ss;word", "~*", "+@all")
    (folder / "password").write_bytes(b"\xef\xbb\xbfp#ss;word\r\n")
    daemon = start_daemon({"store": {"url": f"redis://proxy:@127.0.0.1:{redis.port}",
                                     "password_file": folder / "password"}})
    assert_guards(daemon, upstream)
    assert b"user=proxy" in redis.call("CLIENT", "LIST")


def test_the_log_never_shows_the_stores_password(start_daemon):
    daemon = start_daemon({"store": {"url": f"redis://:hunter2@127.0.0.1:{free_port()}",
                                     "timeout": "100ms"}})
    assert daemon.post("key").code == "store_unavailable"
    daemon.reload({"store": {"url": f"redis://:hunter3@127.0.0.1:{free_port()}"}})
    daemon.stop()
    assert "redis://:***@" in daemon.log
    assert "hunter" not in daemon.log
