"""Every ini block of the manual loads, every shell block is run, and every link leads somewhere.

A new shell block fails here until it has only `make` commands, or is in HERE or ELSEWHERE.
"""

import re
import signal
import subprocess
import sys
import textwrap

import pytest

from harness import BINARY, ROOT, Client, Server, free_port, wait_until
from harness.daemon import environment, run_idemproxy
from harness.waiting import PATIENCE

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```\n", re.S | re.M)

# How a block starts, and the file that it leaves in an empty folder.
HERE = {
    "cc -std=gnu23 -shared": "folder_store.so",
    "(umask 077": "store.secret",
}

# How a block starts, and the test that runs it. Those in install/ need root.
ELSEWHERE = {
    "$ charge()": "e2e/test_manual.py::test_the_readme_shows_a_real_replay",
    "build/idemproxy --observe": "e2e/test_manual.py::test_the_readme_observes_a_duplicate",
    "sudo idemproxy keys": "e2e/test_keys_bulk.py::test_fifty_unknown_keys_are_settled",
    "jq -c --slurpfile": "e2e/test_keys_bulk.py::test_fifty_unknown_keys_are_settled",
    "docker build": "install/test_image.py::test_one_variable_is_enough",  # with buildah
    "sudo apt-get install": "install/test_package.py::test_the_package_is_whole",
    "idemproxy -t -c /etc": "install/test_package.py::test_it_serves_unprivileged",
    "sudo journalctl": "install/test_package.py::test_the_report_reads_the_journal",
    "sudo systemctl reload": "install/test_package.py::test_a_reload_succeeds",
    "sudo systemctl stop": "install/test_package.py::test_with_the_socket_unit",
    "sudo install -d": "install/test_package.py::test_a_secret_comes_from_a_credential",
    "printf '[admin]": "install/test_package.py::test_the_admin_port_answers",
}


def blocks(*languages):
    """{"PAGE:LINE": text}"""
    found = {}
    for page in PAGES:
        text = page.read_text()
        for block in FENCED.finditer(text):
            if block[1] in languages:
                line = text.count("\n", 0, block.start()) + 1
                found[f"{page.name}:{line}"] = textwrap.dedent(block[2])
    return found


INI, SHELL = blocks("ini"), blocks("sh", "bash", "shell", "console")


def shell_block(start):
    block, = (text for text in SHELL.values() if text.startswith(start))
    return block


def entry_for(block, table):
    return next((value for start, value in table.items() if block.startswith(start)), None)


def run(script, folder):
    env = environment({"MAKEFLAGS": None, "http_proxy": None})
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True,
                          text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("place", INI)
def test_an_ini_block_loads(place, folder):
    (folder / "secret").write_text("s" * 32)
    (folder / "records.db").touch()
    text = INI[place].replace("/var/lib/idemproxy/", "")
    ini = folder / "block.ini"
    ini.write_text(re.sub(r"(password_file|secret_file) = .*", r"\1 = secret", text))
    done = run_idemproxy("-t", "-c", ini, env={
        "STATE_DIRECTORY": folder,
        "IDEMPROXY_UPSTREAM_URL": None if "[upstream]" in text else "http://127.0.0.1:3000"})
    assert done.returncode == 0, done.stderr


@pytest.mark.heavy
@pytest.mark.parametrize("place", SHELL)
def test_a_shell_block_is_run(place, folder):
    block = SHELL[place]
    make_arguments = re.findall(r"^(?:sudo )?make\b(.*)", block, re.M)
    if test := entry_for(block, ELSEWHERE):
        file, name = test.split("::")
        assert f"\ndef {name}" in (ROOT / "tests" / file).read_text()
    elif product := entry_for(block, HERE):
        for name in "src", "docs":
            (folder / name).symlink_to(ROOT / name)
        run(block, folder)
        assert (folder / product).stat().st_size > 0
    else:
        assert len(make_arguments) == len(block.splitlines()), f"nothing runs:\n{block}"
        for arguments in make_arguments:
            run(f"make -n {arguments}", ROOT)


def test_make_targets_in_running_text_exist():
    commands = re.findall(r"`(?:sudo )?make ([^`]*)`", "".join(x.read_text() for x in PAGES))
    named = {word for x in commands for word in x.split() if re.fullmatch(r"[a-z][a-z-]*", word)}
    rules = re.findall(r"^([a-z][a-z-]*):", run("make -n --print-data-base clean", ROOT), re.M)
    assert named and named - set(rules) == set()


def test_no_entry_outlives_its_block():
    assert [start for start in HERE | ELSEWHERE
            if not any(block.startswith(start) for block in SHELL.values())] == []


def test_the_readme_shows_a_real_replay(cleanup, folder):
    port = free_port()
    command = [sys.executable, "-B", ROOT / "docs/example/demo.py", BINARY, f"127.0.0.1:{port}"]
    cleanup(Server(folder, command, port, env=environment({}))).start()
    shown = shell_block("$ charge()").replace("8080", str(port))
    script = "\n".join(re.findall(r"^\$ (.*)", shown, re.M))
    assert run(script, folder) == re.sub(r"^\$ .*\n", "", shown, flags=re.M)


def test_the_readme_observes_a_duplicate(cleanup, folder, upstream):
    block = shell_block("build/idemproxy --observe").replace("build/idemproxy", str(BINARY))
    observe, report = block.replace("http://127.0.0.1:3000", upstream.url).splitlines()
    port = free_port()
    env = environment({"STATE_DIRECTORY": folder, "IDEMPROXY_SERVER_LISTEN": f"127.0.0.1:{port}"})
    daemon = cleanup(Server(folder, ["sh", "-c", f"exec {observe}"], port, env=env)).start()
    for _ in range(3):
        Client(("127.0.0.1", port)).post("key")
    wait_until(lambda: (folder / "access.log").read_text().count('"observed"') == 3, "the log")
    daemon.signal(signal.SIGINT)
    assert (daemon.wait(), upstream.executions()) == (0, 3)
    assert run(report, folder).startswith("2 duplicates reached the application.\n")


def leads_somewhere(link, page):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", target.read_text()), re.M)
    return anchor in (re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", page.read_text()))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_pages_named_outside_the_manual_exist():
    files = [path for top in ("src", "conf", "systemd", "make") for path in (ROOT / top).rglob("*")
             if path.is_file()]
    named = {(path.name, link) for path in files
             for link in re.findall(r"(?<![\w%.-])[a-z-]+\.md\b(?:#[\w-]+)?", path.read_text())}
    assert named
    assert [x for x in named if not leads_somewhere(x[1], ROOT / "docs/guide.md")] == []
