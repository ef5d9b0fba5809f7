"""What a check can need of whoever runs the cluster's pods."""

from enum import StrEnum


class Need(StrEnum):
    VALUES = "values"
    ENTRYPOINTS = "entrypoints"
    ANY_AUTH = "any-auth"
    WORKER_FILES = "worker-files"
    DATABASE = "database"

    @property
    def words(self) -> str:
        return _WORDS[self]


_WORDS = {
    Need.VALUES: "a spec with a values.yaml in SUNK's layout",
    Need.ENTRYPOINTS: "pods that start through slurmcd's own scripts",
    Need.ANY_AUTH: "an AuthType that the spec may change",
    Need.WORKER_FILES: "the spec's files and folders in the workers' /etc/slurm",
    Need.DATABASE: "a database that slurmcd runs",
}
