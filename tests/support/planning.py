"""A small fleet in a real Git repository, to plan changes of."""

from reconciler.cli.init import starter_files
from reconciler.plan.compare import plan_at
from tests.support.repository import Repository

EXTENDS = "extends: ../../bases/cpu\n"
WINDOW = 'windows: [{days: [sat, sun], from: "22:00", to: "02:00", zone: Europe/Berlin}]\n'
FLEET = {
    "bases/cpu/values.yaml": starter_files()["values.yaml"],
    "bases/cpu/extra.conf": "KillWait=45\nPartitionName=debug Nodes=ALL MaxTime=30\n",
    "bases/cpu/files/prolog.d/10-x.sh": "#!/bin/sh\necho one\n",
    "clusters/staging/cluster.yaml": f"{EXTENDS}smoke: smoke.sh\n",
    "clusters/staging/smoke.sh": "#!/bin/sh\nsrun true\n",
    "clusters/east/cluster.yaml": f"{EXTENDS}after: [staging]\nsoak: 30m\n",
    "clusters/west/cluster.yaml": f"{EXTENDS}after: [east]\n{WINDOW}",
}


class Planned(Repository):
    def write(self, files):
        """As `commit` takes them, but left uncommitted."""
        for name, text in files.items():
            path = self.work / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=text is not None)
            if text is not None:
                path.write_text(text)

    def link(self, name, target):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(target)

    def plan(self, files=None, path=".", base="HEAD"):
        self.write(files or {})
        return plan_at(self.work / path, base)

    def diffs(self, files=None, **options):
        return {each.name: each for each in self.plan(files, **options).clusters}


def fleet_in(folder, files=FLEET):
    repository = Planned(folder)
    repository.commit(files)
    return repository
