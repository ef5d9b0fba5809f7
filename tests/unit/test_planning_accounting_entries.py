from reconciler.slurm.sacctmgr import Catalog, Entry

ROOT = "root|||||\nroot|root||||\n"
OURS = "slurmcd c 0"


def commands(steps):
    return [" ".join(step.words) for step in steps]


def test_only_qos_are_added_before_the_controller_has_registered():
    entries = [Entry("qos", "high"), Entry("account", "a", "root")]
    assert [step.key[0] for step in Catalog("c", "", "").additions(entries)] == ["qos"]
    assert [step.key[0] for step in Catalog("c", "", ROOT).additions(entries)] == ["qos", "account"]


def test_an_entry_is_set_once_and_what_leaves_git_is_cleared():
    before = [Entry("qos", "q", options={"MaxWall": "60", "GrpTRES": "cpu=4,gres/gpu:a100=1"})]
    [step] = Catalog("c", "q||by hand", ROOT).settings(before)
    catalog = Catalog("c", f"q||{step.words[-1].removeprefix('Description=')}", ROOT)
    assert list(catalog.settings(before)) == []

    cleared, _ = catalog.settings([Entry("qos", "q", options={"GrpTRES": "cpu=4"})])

    assert cleared.words[5:] == ["grptres=gres/gpu:a100=-1", "maxwall=-1"]


def test_only_this_clusters_entries_go_and_children_first():
    qos = f"mine||{OURS}\nhand||hand\nother||slurmcd c2 0"
    rows = f"a|||root||{OURS}\nb|||a||{OURS}\na|ada||||{OURS}\nb|ada||||{OURS}\nhand|||root||\n"

    steps, kept = Catalog("c", qos, ROOT + rows).removals([])

    assert kept == {}
    assert commands(steps) == [
        "delete user where name=ada cluster=c account=a,b partition=''",
        "delete account where name=b cluster=c",
        "delete account where name=a cluster=c",
        "delete qos where name=mine",
    ]


def test_what_a_hand_made_entry_needs_stays():
    rows = f"a|||root|+q|{OURS}\nb|||a||{OURS}\nb|guest||||\n"

    steps, kept = Catalog("c", f"q||{OURS}", ROOT + rows).removals([])

    assert steps == []
    assert [key[1] for key in kept] == ["b", "a", "q"]


def test_the_normal_qos_is_cleared_and_never_deleted():
    steps, _ = Catalog("c", f"normal||{OURS} priority", ROOT).removals([])
    assert commands(steps) == ["modify qos where name=normal set priority=-1 Description=normal"]
