"""A Debian tree of the test's own, booted under systemd-nspawn with a network of its own."""

import re
import subprocess
from pathlib import Path

from harness import ROOT, wait_until

COMPILER = "clang-22"  # as the guide says for a Debian without GCC 16
NSPAWN = ["systemd-nspawn", "--quiet", "--register=no", "--keep-unit"]
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
               "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive", "CC": COMPILER}


def run(*command, check=True, **options):
    """Returns the CompletedProcess, with both outputs in `stdout`."""
    done = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=1800, **options)
    assert not check or done.returncode == 0, f"{command}\n{done.stdout[-5000:]}"
    return done


def manual(heading):
    """The shell blocks under a heading of the guide or of operating.md, as they are written."""
    text = (ROOT / "docs/guide.md").read_text() + (ROOT / "docs/operating.md").read_text()
    section = re.search(rf"^##+ {heading}\n(.*?)(?=^##|\Z)", text, re.S | re.M)[1]
    return re.findall(r"^ *```sh\n(.*?)^ *```", section, re.S | re.M)


class Machine:
    def __init__(self, tree):
        self.tree = tree
        self.nspawn = None

    def prepare(self, script):
        """Runs before the boot, with this machine's network, so that apt works."""
        run(*NSPAWN, "-D", self.tree, "--pipe", "--setenv=DEBIAN_FRONTEND=noninteractive",
            f"--setenv=CC={COMPILER}", "--chdir=/root", "sh", "-ec", script, env=ENVIRONMENT)

    def boot(self):
        self.nspawn = subprocess.Popen(
            [*NSPAWN, "-D", self.tree, "--boot", "--private-network", "--console=passive"],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
        wait_until(self._find_init, "systemd to start")
        wait_until(lambda: self.attempt("systemctl is-system-running").returncode == 0, "the boot")

    def _find_init(self):
        pid = self.nspawn.pid
        for self.init in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            try:
                if Path(f"/proc/{self.init}/comm").read_text() == "systemd\n":
                    return True
            except (FileNotFoundError, ProcessLookupError):
                continue
        return False

    def attempt(self, script, check=False, **variables):
        return run("nsenter", "--all", "--target", self.init, "sh", "-ec", f"cd\n{script}",
                   check=check, env={**ENVIRONMENT, **variables})

    def sh(self, script, **variables):
        return self.attempt(script, check=True, **variables).stdout.strip()

    def close(self):
        if self.nspawn:
            print(self.attempt("journalctl -u idemproxy -n 60").stdout)
            self.nspawn.terminate()
            self.nspawn.wait(120)
