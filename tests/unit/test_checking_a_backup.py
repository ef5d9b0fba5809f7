"""The backup file, and whether it fits a cluster."""

import gzip
import io
import json
import random
import tarfile

import pytest

from reconciler.backup import archive
from reconciler.backup.archive import Backup, Manifest, Part, entry_for
from reconciler.backup.fitness import require_match
from reconciler.backup.nodes import Started, is_gone
from reconciler.findings import Trouble

KEY = "c2VjcmV0IGtleQ=="
DUMP = b"CREATE TABLE t (a int);\n-- Dump completed on 2026-01-02\n"


def packed(mode, files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as folder:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            folder.addfile(member, io.BytesIO(data))
    return out.getvalue()


def backup_of(**changed):
    contents = {
        "keys": json.dumps({"prod-keys": {"slurm.key": KEY}}).encode(),
        "state": packed("w:gz", {"job_state": random.Random(1).randbytes(3000)}),
        "database": gzip.compress(DUMP),
    } | changed
    files = {Part(part): io.BytesIO(data) for part, data in contents.items()}
    parts = {part: entry_for(file, "things", "25.05.3") for part, file in files.items()}
    return Backup(Manifest(name="prod", cluster="hpc", revision="a" * 40, taken_at="", parts=parts), files)


def contents_of(backup):
    return {part: b"".join(backup.pieces(part)) for part in backup.manifest.parts}


def refusal(path):
    with pytest.raises(Trouble) as caught, archive.opened(path):
        pass
    return str(caught.value)


@pytest.fixture
def path(tmp_path):
    archive.write(tmp_path / "prod.tar", backup_of())
    return tmp_path / "prod.tar"


def test_it_reads_back_as_written_and_only_its_owner_can(path):
    with archive.opened(path) as found:
        assert found.keys == {"prod-keys": {"slurm.key": KEY}}
        assert contents_of(found)[Part.DATABASE][10:] == gzip.compress(DUMP)[10:]
    assert [(each.name, each.stat().st_mode & 0o777) for each in path.parent.iterdir()] == [
        ("prod.tar", 0o600)
    ]


def test_it_replaces_no_file(path):
    before = path.read_bytes()
    with pytest.raises(Trouble, match="is there already"):
        archive.write(path, backup_of(keys=b"{}"))
    assert ([*path.parent.iterdir()], path.read_bytes()) == ([path], before)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"database": gzip.compress(DUMP[:30])}, "cut short"),
        ({"database": gzip.compress(DUMP)[:-4]}, "ended before"),
        ({"state": packed("w:gz", {"node_state": b""})}, "no queue"),
        ({"state": packed("w:gz", {"job_state": b"x"})[:-4]}, "ended before"),
        ({"keys": f'["{KEY}"]'.encode()}, "its keys can't be read.$"),
    ],
)
def test_a_part_that_arrived_in_part_leaves_no_file(tmp_path, changed, cause):
    with pytest.raises(Trouble, match=cause):
        archive.write(tmp_path / "prod.tar", backup_of(**changed))
    assert [*tmp_path.iterdir()] == []


def test_a_key_that_still_reads_but_has_changed_is_found_by_its_checksum(path):
    path.write_bytes(path.read_bytes().replace(KEY.encode(), KEY.swapcase().encode()))
    assert "its keys.json does not have its checksum" in refusal(path)


def test_no_damage_goes_unseen_that_would_change_a_part(path):
    whole, rng, refused = path.read_bytes(), random.Random(7), 0
    with archive.opened(path) as found:
        wanted = contents_of(found)
    for _ in range(200):
        at = rng.randrange(len(whole.rstrip(b"\0")))
        path.write_bytes(whole[:at] + rng.choice([b"", bytes([whole[at] ^ 1]) + whole[at + 1 :]]))
        try:
            with archive.opened(path) as found:
                assert contents_of(found) == wanted
        except Trouble as why:
            refused += 1
            assert KEY not in str(why)
    assert refused > 100


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is not a file that"),
        (packed("w:gz", {"manifest.json": b"{}"}), "is not a file that"),
        (packed("w", {"notes": b""}), "it has no manifest.json"),
        (packed("w", {"manifest.json": b"[]"}), "manifest.json can't be read"),
        (packed("w", {"manifest.json": b'{"format": 2}'}), "a newer slurmcd"),
    ],
    ids=["empty", "compressed", "another archive", "another manifest", "newer"],
)
def test_any_other_file_is_told_apart(tmp_path, data, cause):
    (tmp_path / "file").write_bytes(data)
    assert cause in refusal(tmp_path / "file")


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    assert "No such file" in refusal(tmp_path / "none")
    assert "Is a directory" in refusal(tmp_path)


@pytest.mark.parametrize("slurm", ["25.05.0", "25.11.2", "26.05", "26.11.1", ""])
def test_slurm_reads_its_own_release_and_three_before(slurm):
    assert require_match(backup_of().manifest, "prod", "hpc", {Part.STATE: slurm}) is None


@pytest.mark.parametrize(
    ("name", "cluster", "slurm", "cause"),
    [
        ("staging", "hpc", "25.05.3", "a backup of prod, not of staging"),
        ("prod", "other", "25.05.3", "ClusterName hpc"),
        ("prod", "hpc", "24.11.7", "24.11.7 can't read"),
        ("prod", "hpc", "27.05.0", "27.05.0 can't read"),
    ],
)
def test_a_backup_fits_no_other_cluster_or_release(name, cluster, slurm, cause):
    with pytest.raises(Trouble, match=cause):
        require_match(backup_of().manifest, name, cluster, {Part.DATABASE: slurm})


@pytest.mark.parametrize(
    ("is_batch", "part", "host_started", "steps", "gone"),
    [
        ("1", "N/A", 50, {"7"}, False),
        ("1", "N/A", 50, {"8"}, True),
        ("1", "N/A", 50, None, False),
        ("1", "N/A", None, None, True),
        ("1", "N/A", 101, {"7"}, False),
        ("1", "0", 50, set(), True),
        ("1", "1", 50, set(), False),
        ("0", "N/A", 50, set(), False),
        ("0", "N/A", 101, set(), True),
    ],
)
def test_which_of_a_restored_states_running_jobs_have_gone(is_batch, part, host_started, steps, gone):
    assert is_gone(Started("5_1", "7", is_batch, part, "prod-cpu-0", "100"), host_started, steps) is gone
