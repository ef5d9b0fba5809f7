"""Templates, other programs' files, and Slurm's files under other names."""

import pytest
from typer.testing import CliRunner

from reconciler.candidate import candidate_of
from reconciler.checks.plain import check_plain, is_plain
from reconciler.cli.main import app
from tests.support.files import write_files
from tests.support.rendering import spec_of

HEAD = "ClusterName=c\nSlurmctldHost=h\n"


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files):
        """Checks the first of them."""
        write_files(tmp_path, files)
        path = tmp_path / next(iter(files))
        assert is_plain(path)
        return check_plain(path, "26.05")

    return run


def kinds(findings):
    return [f"{each.severity} {each.id}" for each in findings]


@pytest.mark.parametrize(
    ("name", "text", "syntax"),
    [
        ("slurm.conf.j2", "{# why #}\nClusterName={{ a }}\n{% for n in b %}\nNodeName={{ n }}\n", "Jinja,"),
        ("gres.conf", "NodeName={{ a }} Name=gpu\n", "Jinja or Go"),
        ("slurm.conf.erb", "<% @a.each do |n| -%>\nNodeName=<%= n %>\n<% end -%>\n", "ERB"),
        ("slurm.tpl", "ClusterName={{ .Values.a }}\n{{- if .b }}\nKillWait=1\n{{- end }}\n", "Go"),
        ("slurm.conf.template", "SlurmdPort=${PORT}\nNodeName=${N} CPUs=${C}\nKillWait=x\n", "envsubst"),
        ("slurm.conf", "SlurmdPort=$PORT\nSlurmctldPort=$OTHER\n", "a shell"),
        ("slurmdbd.conf.in", "DbdPort=@PORT@\nLogFile=@localstatedir@/log\n", "Autoconf"),
        ("cgroup.conf", "ConstrainCores={cores}\nConstrainDevices={devices}\n", "Python"),
        ("slurm.conf", "NodeName=n CPUs=<number of CPUs>\nSlurmdPort=__PORT__\n", "placeholders"),
        ("topology.yaml", "{% for t in all %}\n- topology: {{ t }}\n{% endfor %}\n", "Jinja"),
    ],
)
def test_a_template_gets_one_error(check, name, text, syntax):
    (finding,) = check({name: text})
    assert (finding.id, finding.severity, finding.line) == ("template", "error", 1)
    assert syntax in finding.message


def test_marks_that_slurm_would_take_are_one_warning(check):
    text = "ClusterName={{name}}\nSlurmctldHost=${HOST}\nStateSaveLocation=@state@/x\nKillWait=x\n"
    assert kinds(check({"slurm.conf": text})) == ["warning template", "error bad-value"]


@pytest.mark.parametrize(
    "line",
    [
        "# {{ ansible_managed }}",
        "KillWait=1 # was ${WAIT}",
        'InteractiveStepOptions="--pty ${SHELL}"',
        "SlurmdLogFile=/var/log/%h-%n.log",
        "JobCompLoc=http://db/@x.example",
    ],
)
def test_what_only_looks_like_a_mark_is_left_alone(check, line):
    assert not check({"slurm.conf": f"{HEAD}{line}\n"})


def test_in_a_cluster_only_slurms_own_files_are_templates():
    files = {"prolog.sh": "#!/bin/sh\necho ${SLURM_JOB_ID}\n"}
    findings = candidate_of(
        spec_of(extra="{% if a %}\nKillWait={{ b }}\n{% endif %}\n", files=files)
    ).findings
    assert [(each.id, each.file) for each in findings] == [("template", "clusters/lab/extra.conf")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("nginx.conf", "server {\n  listen 80;\n}\n"),
        ("sssd.conf", "[sssd]\nservices = nss\ndomains = lab\n"),
        ("site.conf", "A=1\nB=2\nC=3\n"),
        ("slurm.conf", "/var/log/slurm/*.log {\n  weekly\n  postrotate\n  kill $(cat /run/x.pid)\n}\n"),
        ("slurm.conf.sh", "#!/bin/sh\ncat << EOF\nClusterName=$1\nKillWait=1\nWaitTime=1\nEOF\n"),
    ],
)
def test_another_programs_file_gets_one_error(check, name, text):
    assert kinds(check({name: text})) == ["error not-a-slurm-file"]


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        ("slurm.conf.example", f"{HEAD}KillWait=x", "KillWait"),
        ("cgroup.conf-old", "ConstrainCores=x", "ConstrainCores"),
        ("CGROUP.CONF", "ConstrainCores=x", "ConstrainCores"),
        ("gpu_nodes.conf", "NodeName=g Name=gpu File=/dev/a Count=x", "Count"),
        ("gres_nodes.conf", "NodeName=g CPUs=x RealMemory=5", "CPUs"),
        ("db.conf", "AuthType=auth/munge\nDbdHost=a\nDbdPort=x", "DbdPort"),
        ("fabric.conf", "SwitchName=s Nodes=a LinkSpeed=x", "LinkSpeed"),
        ("nodes.txt", "NodeName=n CPUs=x", "CPUs"),
    ],
)
def test_a_slurm_file_is_checked_as_what_it_is(check, name, text, key):
    (finding,) = check({name: text})
    assert finding.message.startswith(f"{key} takes")


@pytest.mark.parametrize(
    ("name", "text"),
    [("oci.conf.example", "a b"), ("namespace.yaml", "a: b"), ("tmp.conf", "AutoBasePath=true\nBasePath=/a")],
)
def test_slurms_other_files_are_said_to_be_unchecked(check, name, text):
    assert kinds(check({name: text})) == ["info unchecked-file"]


@pytest.mark.parametrize("name", ["values", "slurm.conf.yaml", "topology.yaml.yml"])
def test_values_stay_values(tmp_path, name):
    write_files(tmp_path, {name: "slurmConfig:\n  KillWait: 1\n"})
    assert not is_plain(tmp_path / name)


def test_slurm_conf_shows_the_errors_beside_it_and_points_to_the_warnings(check):
    files = {
        "slurm.conf.new": f"{HEAD}GresTypes=gpu\nNodeName=g Gres=gpu:2\n",
        "gres.conf.new": "NodeName=g Name=gpu File=/dev/a\n",
        "cgroup.conf.new": "A=1\nCgroupAutomount=yes\n",
        "topology.conf": "Of another ending, and so not read.\n",
    }
    fatal, mismatch, note = check(files)
    assert (mismatch.id, mismatch.file.endswith("gres.conf.new")) == ("gres-mismatch", True)
    assert (note.severity, "has 1 warning" in note.message, fatal.id) == ("info", True, "unknown-key")


def test_a_folder_of_slurms_files_needs_the_lua_script_that_it_names(check):
    files = {"slurm.conf": f"{HEAD}JobSubmitPlugins=lua\n"}
    assert not check(files)
    assert kinds(check(files | {"cgroup.conf": ""})) == ["warning missing-script"]
    assert not check(files | {"job_submit.lua": ""})


def test_warnings_that_differ_only_in_a_name_are_printed_as_one(check):
    check({"a.conf": "Include x\nInclude y\n"})
    done = CliRunner().invoke(app, ["check", "a.conf"])
    assert "The same goes for `y` on line 2." in done.stdout
    assert done.stderr.endswith("0 errors, 1 warning\n")


def test_one_fault_on_many_lines_is_printed_once_and_kept_whole_for_programs(check):
    check({"a.conf": "".join(f"NodeName=n{n} Memory=1\n" for n in range(12))})
    text = CliRunner().invoke(app, ["check", "a.conf"]).stdout
    assert text.count("error") == 1
    assert "The same goes for lines 2, 3, 4, 5, 6, 7, 8, 9 and 3 more." in text
    assert CliRunner().invoke(app, ["check", "a.conf", "--format=github"]).stdout.count("::error") == 12


def test_an_old_command_for_a_shell_does_not_make_the_file_a_template(check):
    found = check({"slurm.conf": HEAD + 'SallocDefaultCommand="srun --pty ${SHELL}"\nKillWait=x\n'})
    assert [each.id for each in found] == ["removed-key", "bad-value"]
