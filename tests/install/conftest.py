"""`make test-install`. It needs root, and fetches from the mirror that this machine's apt uses.

DEBIAN_TREE may name an earlier run's tree (minbase, with the security archive), to save its time.
"""

import os
import shutil
from pathlib import Path

import pytest

from harness import ROOT
from machine import Machine, run

RELEASE = "bookworm"


def mirror_of(suite):
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {suite}")
    return mirrors.stdout.split()[0]


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """Gigabytes, so it goes at the end."""
    folder = tmp_path_factory.mktemp("install")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def debian(scratch):
    if "DEBIAN_TREE" in os.environ:
        return Path(os.environ["DEBIAN_TREE"])
    tree, security = scratch / "debian", f"{RELEASE}-security"
    run("debootstrap", "--variant=minbase", RELEASE, tree, mirror_of(RELEASE))
    with open(tree / "etc/apt/sources.list", "a") as sources:  # as Debian's own images have
        print("deb", mirror_of(security), security, "main", file=sources)
    return tree


@pytest.fixture(scope="module")
def machine(debian, scratch, request):
    """Has what any server has, and the example service, but none of idemproxy's libraries."""
    machine = Machine(scratch / request.module.__name__)
    run("cp", "-a", debian, machine.tree)
    shutil.copy(ROOT / "docs/example/charges.py", machine.tree / "opt")
    machine.prepare("""
        echo 'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";' \
            > /etc/apt/apt.conf.d/unattended
        apt-get update
        apt-get install systemd dbus sudo curl python3""")
    yield machine
    machine.close()
