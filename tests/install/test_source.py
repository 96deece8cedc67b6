"""A git clone of what is committed, and `make install`."""

from harness import ROOT
from machine import manual, run
from service import assert_runs_once, start_charges


def test_the_main_job_runs_from_a_clone(machine):
    run("git", "clone", "--no-hardlinks", ROOT, machine.tree / "root/idemproxy")
    machine.prepare("apt-get install make; cd idemproxy\n" + manual("From source")[0])
    machine.prepare("cd idemproxy\n" + manual("From a package")[0] + "ls build/idemproxy_*.deb")
    machine.boot()
    machine.sh("""
        echo '; mine' >> /etc/idemproxy/idemproxy.ini
        make -C idemproxy install
        grep -q '; mine' /etc/idemproxy/idemproxy.ini
        make -C idemproxy install PREFIX=/opt/proxy DESTDIR='/root/staging area'
        cd 'staging area/opt/proxy'
        grep -x 'ExecStart=/opt/proxy/bin/idemproxy -c /opt/proxy/etc/idemproxy/idemproxy.ini' \
            lib/systemd/system/idemproxy.service
        $CC -std=c99 -fsyntax-only include/idemproxy_store.h
        cd; rm -r 'staging area'; mv idemproxy elsewhere""")

    start_charges(machine)
    machine.sh(manual("Start")[0])
    assert_runs_once(machine, "key")
    machine.sh("systemctl reload idemproxy; systemctl disable --now idemproxy")
    assert machine.sh("make -s -C elsewhere uninstall; find /usr/local -iname '*idemproxy*'") == ""
