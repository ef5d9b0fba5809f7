"""An imported slurm.conf means what it meant, less what belonged to the old machines."""

import random

import pytest
import yaml

from reconciler.findings import Refusal, errors_in
from reconciler.slurm import conf, hostlist
from tests.support.conf_examples import findings_of
from tests.support.files import write_files
from tests.support.importing import run_import

HEAD = "ClusterName=lab\nSlurmctldHost=head\nGresTypes=gpu,shard,fpga\n"
ONE_NODE = "NodeName=a1 CPUs=2 RealMemory=900\nPartitionName=p Nodes=ALL\n"


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, files=None, *options, file="slurm.conf"):
        write_files(tmp_path, {file: HEAD + text, **(files or {})})
        result = run_import(tmp_path, file, *options)
        assert errors_in(result.candidate.findings) == []
        return result

    return run


def view_of(result, file="slurm.conf"):
    return conf.effective(result.candidate.rendered.files, file)


def workers_of(result):
    return {each.name: each.conf for each in result.candidate.rendered.workers}


def limits_of(result):
    sets = yaml.safe_load(result.written["values.yaml"])["compute"]["nodes"]
    return {name: each.get("resources", {}).get("limits") for name, each in sets.items()}


def warnings_of(result):
    return [line for line in result.said.splitlines() if ": warning: " in line]


# Each count is the CPUTot that slurmctld 26.05 shows for those lines.
@pytest.mark.parametrize(
    ("default", "own", "cpus"),
    [
        ("", "", 1),
        ("", "Procs=6", 6),
        ("", "CPUs=12 Procs=6", 12),
        ("", "procs=6 cpus=12", 12),
        ("CPUs=12", "Procs=6", 12),
        ("Procs=6", "CPUs=12", 12),
        ("", "Sockets=2", 2),
        ("Sockets=2 ThreadsPerCore=2", "CoresPerSocket=3", 12),
        ("", "Boards=2 SocketsPerBoard=2 CoresPerSocket=3", 12),
        ("", "CPUs=6 Sockets=2 CoresPerSocket=3 ThreadsPerCore=2", 6),
        ("", "CPUs=10 Sockets=2 CoresPerSocket=3 ThreadsPerCore=2", 12),
        ("", "CPUs=12 CoresPerSocket=3", 12),
        ("", "CPUs=010", 8),
    ],
)
def test_a_node_keeps_the_cpus_that_slurm_gave_it(imported, default, own, cpus):
    result = imported(f"NodeName=DEFAULT {default}\nNodeName=a1 {own}\n")
    assert f"CPUs={cpus}" in workers_of(result)["a1"].split()
    assert ("is not its number of sockets" in result.said) == ("CPUs=10" in own)


def test_defaults_reach_only_the_nodes_below_them_and_a_nodes_own_features_win(imported):
    result = imported(
        "NodeName=a1\nNodeName=DEFAULT Feature=old Weight=5 RealMemory=2k\nNodeName=b1\n"
        "NodeName=DEFAULT Weight=7\nNodeName=c1 Features=new State=DRAINED Reason=fan\n"
    )
    assert workers_of(result) == {
        "a1": "Features=a1 CPUs=1",
        "b1": "Features=b1,old CPUs=1 RealMemory=2048 Weight=5",
        "c1": "Features=c1,new CPUs=1 RealMemory=2048 State=DRAIN Reason=fan Weight=7",
    }
    assert "With no RealMemory, those of a1 offer" in result.said


def test_a_partition_does_not_gain_what_slurm_ignores_on_the_line_of_defaults(imported):
    result = imported(f"PartitionName=DEFAULT ExclusiveUser=YES MaxNodes=3\n{ONE_NODE}")
    line = view_of(result).partitions["p"]
    assert (line.option("ExclusiveUser"), line.option("MaxNodes")) == (None, "3")
    assert "slurm.conf:4: warning: Slurm ignores ExclusiveUser" in result.said


@pytest.mark.parametrize(
    ("gres", "gres_conf", "limits", "is_guess"),
    [
        ("gpu:4", "AutoDetect=rsmi", {"amd.com/gpu": 4}, False),
        ("gpu:4", "AutoDetect=nvml\nNodeName=g1 AutoDetect=oneapi", {"gpu.intel.com/i915": 4}, False),
        ("gpu:2", "Name=gpu File=/dev/dri/renderD[128-129] Flags=amd_gpu_env", {"amd.com/gpu": 2}, False),
        ("gpu:2", "Name=gpu File=/dev/nvidia[0-1]", {"nvidia.com/gpu": 2}, False),
        ("gpu:MI250X:8", "", {"amd.com/gpu": 8}, False),
        ("gpu:l40s", "", {"nvidia.com/gpu": 1}, False),
        ("gpu", "", {"nvidia.com/gpu": 1}, True),
        ("gpu:big:2", "", {"nvidia.com/gpu": 2}, True),
        ("shard:8,gpu:t4:2,gpu:v100:1", "", {"nvidia.com/gpu": 3}, False),
        ("gpu:h100:1,gpu:3g.40gb:2", "", {"nvidia.com/gpu": 1, "nvidia.com/mig-3g.40gb": 2}, True),
        ("gpu:k80:no_consume:2", "", {"nvidia.com/gpu": 2}, False),
    ],
)
def test_a_pod_asks_for_every_gpu_of_its_node_by_the_vendors_name(
    imported, gres, gres_conf, limits, is_guess
):
    result = imported(f"NodeName=g1 Gres={gres}\n", {"gres.conf": gres_conf} if gres_conf else {})
    assert limits_of(result) == {"g1": limits}
    assert ("That is a guess" in result.said) == is_guess
    registered = workers_of(result)["g1"].split()[1].removeprefix("Gres=").split(",")
    assert sorted(registered) == sorted(
        f"{each}:1" if each in ("gpu", "gpu:l40s") else each for each in gres.split(",")
    )


def test_one_hosts_gres_conf_reaches_only_the_sets_that_have_its_devices(imported):
    nodes = "NodeName=c1\nNodeName=t1 Gres=gpu:t4:1\nNodeName=v1 Gres=gpu:v100:1\n"
    result = imported(nodes, {"gres.conf": "Name=gpu Type=t4 File=/dev/nvidia0\nName=fpga File=/dev/f\n"})
    assert result.written["files/gres.conf"].splitlines() == [
        "NodeName=new-t1-[0-999] Name=gpu Type=t4 File=/dev/nvidia0",
        "NodeName=new-v1-[0-999] AutoDetect=nvidia",
    ]
    assert "gres.conf:2: warning: The devices that no node declares" in result.said


@pytest.mark.parametrize(("files", "is_kept"), [("nvidia[0-1]", True), ("nvidia[2-3]", False)])
def test_gpus_are_detected_where_a_pod_would_not_get_the_listed_files(imported, files, is_kept):
    result = imported("NodeName=g1 Gres=gpu:2\n", {"gres.conf": f"NodeName=g1 Name=gpu File=/dev/{files}\n"})
    rendered = result.candidate.rendered.files["gres.conf"].text
    assert (files in rendered, "AutoDetect=nvidia" in rendered) == (is_kept, not is_kept)
    assert ("those nodes detect their GPUs" in result.said) != is_kept


@pytest.mark.parametrize(
    ("gres", "files", "counts"),
    [
        ("Gres=gpu:a100:4", "[0-2]", "declares 4 GPUs, and gres.conf lists 3"),
        ("Gres=gpu:a100:1", "[0-2]", "declares 1 GPU, and gres.conf lists 3"),
        ("", "[0-2]", "declares 0 GPUs, and gres.conf lists 3"),
    ],
)
def test_gpu_counts_that_disagree_are_said_at_their_line(imported, gres, files, counts):
    lines = "".join(f"NodeName={host} Name=gpu Type=a100 File=/dev/nvidia{files}\n" for host in ("ok", "g1"))
    result = imported(f"NodeName=ok Gres=gpu:a100:3\nNodeName=g1 {gres}\n", {"gres.conf": lines})
    [said] = [each for each in warnings_of(result) if "[gres-mismatch]" in each]
    assert said.startswith(f"gres.conf:2: warning: The counts disagree for node set g1: Gres {counts}.")
    assert "each type in gresGpu" not in result.said


def test_gpu_counts_are_compared_for_a_line_that_names_no_host(imported):
    result = imported("NodeName=g1 Gres=gpu:a100:4\n", {"gres.conf": "Name=gpu File=/dev/nvidia[0-2]\n"})
    [said] = warnings_of(result)
    assert "declares 4 GPUs, and gres.conf lists 3" in said


@pytest.mark.parametrize(
    ("state", "replicas", "advice"),
    [
        ("FUTURE", 0, "raise compute.nodes.n-2.replicas, up to 97"),
        ("future", 0, "so it has 0 replicas"),
        ("CLOUD", 97, "autoscale: {n-2: {}}"),
        ("EXTERNAL", 97, "set compute.nodes.n-2.replicas to 0"),
    ],
)
def test_nodes_that_do_not_run_today_get_a_set_of_their_own(imported, state, replicas, advice):
    nodes = f"NodeName=n[3-99] CPUs=4 State={state}\nNodeName=n[1-2] CPUs=4\nPartitionName=p Nodes=n[1-99]\n"
    result = imported(nodes)
    workers = result.candidate.rendered.workers
    assert {each.name: each.replicas for each in workers} == {"n": 2, "n-2": replicas}
    assert not any("State" in each.conf for each in workers)
    assert view_of(result).partitions["p"].option("Nodes") == "n,n-2"
    assert advice in result.said


@pytest.mark.parametrize(
    ("memory", "advice"),
    [
        ("256G", "no unit: 262144."),
        ("1.5TB", "no unit: 1572864."),
        ("256", "For 256 GiB, write 262144."),
        ("16", "For 16 GiB, write 16384."),
    ],
)
def test_memory_in_another_unit_is_worked_out_by_import_and_check(tmp_path, memory, advice):
    text = f"{HEAD}SelectTypeParameters=CR_Core_Memory\nNodeName=n1 CPUs=64 RealMemory={memory}\n"
    write_files(tmp_path, {"slurm.conf": text})
    assert run_import(tmp_path, tmp_path / "slurm.conf").said.count(advice) == 1
    assert [advice in each.fix for each in findings_of({"slurm.conf": text})] == [True]


def test_the_last_default_partition_stays_the_default(imported):
    text = "NodeName=a1\nPartitionName=z Nodes=a1 Default=YES\nPartitionName=b Nodes=a1 Default=yes\n"
    partitions = view_of(imported(text)).partitions
    assert {name: line.option("Default") for name, line in partitions.items()} == {"b": "yes", "z": "NO"}


def test_a_name_is_no_address(imported):
    assert warnings_of(imported(f"MailDomain=localhost\nLicenses=localhost\n{ONE_NODE}")) == []


def test_gres_conf_names_the_pods_and_splits_nodes_that_differ_in_it(imported):
    lines = (
        "NodeName=f[1-2] Name=fpga File=/dev/f0\nNodeName=f3 Name=fpga File=/dev/f1\nNodeName=x Name=fpga\n"
    )
    result = imported("NodeName=f[1-3] Gres=fpga:1\nNodeName=m1 Gres=gpu:mi210:1\n", {"gres.conf": lines})
    assert result.written["files/gres.conf"].splitlines() == [
        "NodeName=new-f-[0-999] Name=fpga File=/dev/f0",
        "NodeName=new-f3-[0-999] Name=fpga File=/dev/f1",
        "NodeName=new-m1-[0-999] AutoDetect=rsmi",
    ]
    assert "The lines for x are left out" in result.said


@pytest.mark.parametrize(
    "line",
    [
        "PluginDir=/opt/old/lib",
        "AuthType=auth/old",
        "AuthInfo=socket=/run/old.socket",
        "AuthAltParameters=jwt_key=/old/jwt.key",
        "TLSType=tls/old",
        "SlurmUser=old",
        "BackupController=old",
        "SlurmSchedLogFile=/old/sched.log",
        "RebootProgram=/sbin/old",
        "AccountingStorageHost=old",
        "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageBackupHost=old",
        "JobCompType=jobcomp/filetxt\nJobCompLoc=/old/jobs.log",
        "PlugStackConfig=/old/spank.conf",
        "ResumeProgram=/old/on.sh",
        "SuspendExcNodes=old[1-2]",
        "DownNodes=old1 State=DOWN",
        "PartitionName=q Nodes=ALL AllocNodes=old1",
        "PartitionName=q Nodes=ALL Topology=old",
        "NodeName=b1 NodeAddr=old",
    ],
)
def test_what_belongs_to_the_old_hosts_is_listed_and_not_rendered(imported, line):
    result = imported(f"{ONE_NODE}{line}\n")
    assert "old" not in result.candidate.rendered.files["slurm.conf"].text + str(workers_of(result))
    key = next(word for word in line.split() if "old" in word).partition("=")[0]
    assert {"Topology": "topology", "PlugStackConfig": "SPANK"}.get(key, key) in result.said


@pytest.mark.parametrize(
    "line",
    [
        "TmpFS=/scratch",
        "JobCompLoc=http://localhost:9200\nJobCompType=jobcomp/elasticsearch",
        "AcctGatherEnergyType=acct_gather_energy/ipmi",
        "JobSubmitPlugins=lua",
        "ReturnToService=0",
        "MailProg=/usr/bin/mailx",
        "Epilog=/opt/site/clean.sh",
    ],
)
def test_a_setting_that_may_not_work_in_a_pod_is_kept_with_a_warning(imported, line):
    result, (key, value) = imported(f"{line}\n{ONE_NODE}"), line.split()[0].split("=")
    assert view_of(result).value(key) == value
    [said] = warnings_of(result)
    assert said.startswith("slurm.conf:4: ")
    assert key in said


def test_a_cluster_with_accounting_gets_its_own_slurmdbd(imported):
    text = "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=db.example.com\n"
    result = imported(f"{text}{ONE_NODE}PartitionName=q Nodes=ALL AllowQos=long,normal\n")
    assert view_of(result).value("AccountingStorageHost") == "new-accounting"
    assert "slurmdbd.conf" in result.candidate.rendered.files
    assert yaml.safe_load(result.written["cluster.yaml"])["qos"] == {"long": {}}
    [said] = warnings_of(result)
    assert "empty database" in said


def test_power_saving_goes_whole_with_one_warning(imported):
    text = "SuspendTime=60\nResumeProgram=/etc/slurm/on.sh\nSlurmctldParameters=cloud_dns,rl_enable\n"
    nodes = "NodeName=a[1-2] State=CLOUD\nNodeName=b1 State=CLOUD\nPartitionName=p Nodes=ALL SuspendTime=9\n"
    result = imported(text + nodes, {"on.sh": "#!/bin/sh\n"})
    assert "Suspend" not in result.candidate.rendered.files["slurm.conf"].text
    assert view_of(result).items("SlurmctldParameters") == ["enable_configless", "rl_enable"]
    assert "files/on.sh" not in result.written
    [said] = warnings_of(result)
    assert "Power saving is left out" in said


def test_what_every_import_drops_is_no_warning_and_is_said_once(imported):
    nodes = "".join(f"NodeName=a{number} NodeAddr=10.0.0.{number} RealMemory=900\n" for number in range(9))
    result = imported(f"SlurmdPidFile=/a\nSlurmdLogFile=/b\n{nodes}", {"cgroup.conf": "CgroupMountpoint=/c"})
    assert warnings_of(result) == []
    assert result.said.count("[not-imported]") == 2


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("SelectType=select/cons_res", "SelectType", "select/cons_tres"),
        ("FastSchedule=2", "SlurmdParameters", "config_overrides"),
        ("FastSchedule=1", "SlurmdParameters", ""),
        ("AccountingStoreJobComment=YES", "AccountingStoreFlags", "job_comment"),
        ("KeepAliveTime=30", "CommunicationParameters", "keepalivetime=30"),
        ("TaskPluginParam=Sched,Cores", "TaskPluginParam", "Cores"),
        ('SallocDefaultCommand="${SHELL}"', "LaunchParameters", "use_interactive_step"),
        ("SchedulerParameters=defer,max_depend_depth=4", "DependencyParameters", "max_depend_depth=4"),
        ("CacheGroups=0", "CacheGroups", ""),
        ("GetEnvTimeout=2", "GetEnvTimeout", ""),
    ],
)
def test_an_obsolete_setting_is_called_so_and_its_successor_takes_over(imported, line, key, value):
    result = imported(f"{line}\n{ONE_NODE}")
    assert view_of(result).value(key) == value
    assert "obsolete" in result.said
    assert warnings_of(result) == []


def test_a_mistyped_key_and_one_of_a_later_release_each_get_their_own_fix(imported):
    said = imported(f"KilWait=3\nHealthCheckTimeout=5\n{ONE_NODE}", {}, "--slurm", "25.11").said
    assert "Did you mean KillWait?" in said
    assert "import again with --slurm 26.05" in said


def test_jobs_of_select_linear_still_get_whole_nodes(imported):
    text = "SelectType=select/linear\nSelectTypeParameters=CR_Memory\n"
    view = view_of(imported(f"{text}{ONE_NODE}PartitionName=q Nodes=ALL OverSubscribe=FORCE:2\n"))
    assert (view.value("SelectType"), view.value("SelectTypeParameters")) == (
        "select/cons_tres",
        "CR_Core_Memory",
    )
    assert [each.option("OverSubscribe") for each in view.partitions.values()] == ["EXCLUSIVE", "FORCE:2"]


@pytest.mark.parametrize(
    ("named", "stored"),
    [
        ("/srv/slurm/conf.d/nodes.conf", "nodes.conf"),
        ("/srv/slurm/conf.d/nodes.conf", "conf.d/nodes.conf"),
        ("/etc/slurm/conf.d/nodes.conf", "nodes.conf"),
        ("../shared/nodes.conf", "nodes.conf"),
        ("/etc/slurm-llnl/%c-nodes.conf", "lab-nodes.conf"),
        ("/srv/slurm/conf.d/*.conf", "conf.d/nodes.conf"),
    ],
)
def test_an_include_is_found_by_the_end_of_its_path(imported, named, stored):
    result = imported(f"Include {named}\n", {stored: ONE_NODE})
    assert list(workers_of(result)) == ["a1"]
    assert stored in result.said


def test_one_file_does_not_stand_for_two_includes(imported):
    text = "Include /a/nodes.conf\nInclude /b/nodes.conf\nInclude /c/slurm.conf\n"
    said = warnings_of(imported(text, {"nodes.conf": ONE_NODE}))
    assert [each.split()[2] for each in said] == ["/b/nodes.conf", "/c/slurm.conf"]


def test_scripts_and_spank_plugins_are_found_in_the_same_way(imported):
    files = {
        "pro.d/1.sh": "#!/bin/sh\n",
        "plugstack.conf": "include /srv/slurm/plugstack.conf.d/*.conf\n",
        "plugstack.conf.d/x.conf": "optional /usr/lib/x11.so\n",
    }
    result = imported(f"Prolog=/srv/slurm/pro.d/*\nMailProg=/bin/true\n{ONE_NODE}", files)
    assert view_of(result).value("Prolog") == "/etc/slurm/pro.d/*"
    assert result.written["files/pro.d/1.sh"] == "#!/bin/sh\n"
    assert result.written["files/plugstack.conf"] == "optional /usr/lib/x11.so\n"
    [said] = warnings_of(result)
    assert "x11.so" in said


def test_the_siblings_of_an_example_are_examples(imported):
    result = imported(ONE_NODE, {"cgroup.conf.example": "AllowedRAMSpace=90\n"}, file="slurm.conf.example")
    assert view_of(result, "cgroup.conf").value("AllowedRAMSpace") == "90"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("ClusterName=a\nSlurmctldHost={{ head }}\n", 2),
        ("ClusterName=a\n\n{% for n in nodes %}\n", 3),
        ("ClusterName=${NAME}\n", 1),
        ("ClusterName=a\nSlurmctldPort={port}\n", 2),
        ("AuthType=auth/munge\nDbdHost=db\n", 1),
        ("NodeName=a Name=gpu File=/dev/nvidia0\n", 1),
    ],
)
def test_a_template_or_another_of_slurms_files_is_refused_once(tmp_path, text, line):
    write_files(tmp_path, {"x.conf": text})
    with pytest.raises(Refusal) as caught:
        run_import(tmp_path, tmp_path / "x.conf")
    assert [(each.id, each.line) for each in caught.value.findings] == [("nothing-to-import", line)]


def test_dynamic_nodes_are_asked_for(imported):
    said = imported(f"{ONE_NODE}NodeSet=late Feature=burst\nPartitionName=q Nodes=late\n").said
    assert "slurm.conf:6: warning: No NodeName line has the feature of NodeSet late" in said
    assert "staticFeatures: [burst]" in said


def test_a_node_does_not_take_the_name_of_another_part_of_the_cluster(imported):
    assert list(workers_of(imported("NodeName=controller\n"))) == ["controller-2"]


def test_a_large_cluster_has_room_for_all_its_nodes(imported):
    assert view_of(imported("NodeName=a[1-4000]\n")).value("MaxNodeCount") == "8000"


@pytest.mark.parametrize("seed", range(8))
def test_each_partition_keeps_its_cpus_and_memory(imported, seed):
    chance = random.Random(seed)
    nodes = {f"n{number}": (chance.choice([2, 4]), chance.choice([500, 900])) for number in range(12)}
    members = {name: chance.sample(sorted(nodes), chance.randint(1, 12)) for name in "pqr"}
    lines = [
        *(
            f"NodeName={name} {chance.choice(['CPUs', 'Procs', 'Sockets'])}={cpus} RealMemory={memory}"
            for name, (cpus, memory) in nodes.items()
        ),
        *(f"PartitionName={name} Nodes={hostlist.compress(hosts)}" for name, hosts in members.items()),
    ]
    result = imported("\n".join(lines))
    sets = yaml.safe_load(result.written["values.yaml"])["compute"]["nodes"]
    for name, line in view_of(result).partitions.items():
        chosen = [sets[each] for each in line.option("Nodes").split(",")]
        now = [
            (each["config"]["CPUs"], each["config"]["RealMemory"])
            for each in chosen
            for _ in range(each["replicas"])
        ]
        assert sorted(now) == sorted(nodes[host] for host in members[name])


def test_the_files_of_slurms_that_check_does_not_read_are_copied(imported):
    files = {"resources.yaml": "- resource: power\n", "knl_generic.conf": "DefaultNUMA=a2a\n"}
    written = imported(ONE_NODE, files).written
    assert {name: written.get(f"files/{name}") for name in files} == files
