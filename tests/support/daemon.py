"""`slurmcd run` as a process of its own."""

import json
import os
import subprocess
import sys

from tests.support.waiting import eventually


class DaemonProcess:
    def __init__(self, folder, repo, *options, kubeconfig, **env):
        folder.mkdir(parents=True, exist_ok=True)
        self._log = folder / "daemon.log"
        command = [
            "run",
            f"--repo={repo}",
            f"--cache={folder.parent / 'cache'}",
            "--log-format=json",
            *options,
        ]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "reconciler", *command],
                stderr=log,
                env=os.environ | {"KUBECONFIG": str(kubeconfig), **env},
            )

    def log(self):
        return self._log.read_text()

    def events(self, event, **fields):
        entries = [json.loads(line) for line in self.log().split("\n")[:-1] if line.startswith("{")]
        return [entry for entry in entries if ({"event": event} | fields).items() <= entry.items()]

    def wait_for(self, event, timeout=90, **fields):
        def look():
            running = self.process.poll() is None
            found = self.events(event, **fields)
            assert found or running, self.log()
            return found

        return eventually(look, timeout, explain=self.log)[-1]

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
        assert "Traceback" not in self.log(), self.log()
