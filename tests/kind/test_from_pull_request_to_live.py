"""The whole way, with a real Gitea and a real Slurm."""

import re

from tests.support.clusters import new_cluster
from tests.support.commenting import comment, setting, starter
from tests.support.gitea import running_gitea
from tests.support.waiting import eventually


def test_what_the_comment_says_is_live_after_the_merge(lab, tmp_path_factory, tmp_path, monkeypatch):
    with running_gitea() as gitea, new_cluster(lab, tmp_path_factory, "pull") as cluster:
        project, token, folder = gitea.project(tmp_path), gitea.token(), f"clusters/{cluster.name}"
        for name, value in {"PASSWORD": token, "STATUS_TOKEN": token, "WEBHOOK_SECRET": "sesame"}.items():
            monkeypatch.setenv(f"SLURMCD_{name}", value)

        def is_marked_live(revision):
            cluster.settled(revision)
            eventually(lambda: project.statuses(revision).get("slurmcd", ["pending"])[0] != "pending")
            return project.statuses(revision)["slurmcd"] == ("success", "Live in 1 of 1 clusters.")

        first = project.push(starter(folder))
        # With no poll, only the webhook can tell of the merge.
        cluster.remote = project.url
        cluster.start_daemon("--poll=86400", "--listen=0", "--commit-status=gitea")
        assert is_marked_live(first), cluster.diagnostics()
        url = re.search(r"The status page is at (\S+)", cluster.log.read_text())[1]
        project.add_webhook(f"{url}webhook", "sesame")

        pull = project.open_pull(setting("MaxJobCount=23456", folder))
        options = "--service=gitea", f"--repo={project.url}", f"--pull={pull}", "--base=main"
        comment(project.work, *options, GITEA_TOKEN=token)
        project.push(setting("MaxJobCount=34567", folder))
        comment(project.work, *options, GITEA_TOKEN=token)
        [posted] = project.comments(pull)
        assert "34567" in posted["body"]
        assert cluster.config()["MaxJobCount"] == "10000"

        assert is_marked_live(project.merge(pull)), cluster.diagnostics()
        assert cluster.config()["MaxJobCount"] == "34567"
