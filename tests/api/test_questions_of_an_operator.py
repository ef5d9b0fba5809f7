"""Who changed what, who approved it, and what becomes of a cluster whose folder goes."""

import json

from reconciler.state.status import seconds_at
from tests.support.answers import ids_in
from tests.support.charts import template
from tests.support.released import TODAY
from tests.support.sources import chart, record_of, status
from tests.support.sources import source as source

CLAIM = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"


def test_the_history_has_each_commits_author_and_subject_and_who_approved_it(source, name, kube):
    source.deploy(chart(name, 1, template("PersistentVolumeClaim", "data", CLAIM)))
    source.commit({f"clusters/{name}/app/templates/1.yaml": None})
    subject = "Drop the \x1b[31mclaim"
    source.git("commit", "--amend", "--author=Zoë <z@example.com>", f"--message={subject}\n\nIt is empty.")
    source.force_push(revision := source.git("rev-parse", "HEAD"))
    source.once()
    assert f"To accept that: slurmcd approve {name} --revision" in TODAY.slurmcd("history", name).stderr
    TODAY.slurmcd("approve", name, "--revision", revision)
    source.once()
    source.deploy({"README": "for no cluster"})

    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    me = kube.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body=review)
    me = me["status"]["userInfo"]["username"]
    entries = json.loads(TODAY.slurmcd("history", name, "--format=json").stdout)["history"]
    assert [(each["state"], each["commit"]["author"], each["approvedBy"]) for each in entries] == [
        ("Live", "Zoë <z@example.com>", me),
        ("Held", "Zoë <z@example.com>", ""),
        ("Live", "test <test@example.com>", ""),
    ]
    now, committed = status(name), source.git("show", "--no-patch", "--format=%ct", revision)
    assert (now["commit"]["revision"], now["commit"]["subject"], now["approvedBy"]) == (revision, subject, me)
    assert seconds_at(now["commit"]["at"]) == int(committed)
    text = TODAY.slurmcd("history", name).stdout
    assert (f"approved by {me}" in text, "by Zoë <z@example.com> at" in text, "\x1b" in text) == (
        True,
        True,
        False,
    )


def test_diff_names_a_cluster_that_this_checkout_has_renamed_or_moved_and_no_other(source, name, kube):
    theirs, old = f"{name}-theirs", source.work / "clusters" / name
    source.deploy(chart(name, 1))
    source.sibling().deploy(chart(theirs, 1))
    try:
        new = old.rename(old.with_name(f"{name}-new"))
        renamed, alone = TODAY.slurmcd("diff", str(source.work)), TODAY.slurmcd("diff", str(new))
        new.rename(old)
        with (old / "cluster.yaml").open("a") as file:
            file.write(f"namespace: {name}-else\n")
        moved = TODAY.slurmcd("diff", str(source.work))
    finally:
        kube.delete(record_of(theirs))

    for done, why in (
        (renamed, f"clusters/{name}/cluster.yaml is gone"),
        (moved, "Its namespace has changed"),
    ):
        assert (done.returncode, ids_in(done.stdout)) == (1, {"cluster-removed"})
        assert f"{name}: would be held" in done.stdout
        assert f"{why}, so cluster {name} in {name} would be deleted" in done.stdout
        assert theirs not in done.stdout
    assert alone.returncode == 0
