"""A job whose process can be shown to be alive. Slurm may say RUNNING for a while after it is not."""

from conformance.subjects.commands import SlurmCommands


def start_witness(subject: SlurmCommands, options: str = "") -> str:
    return subject.start_job(
        f"--no-requeue {options}", "sleep 3600 & wait; exit 1", setup="trap 'exit 0' USR1"
    )


def final_state(subject: SlurmCommands, job: str) -> str | None:
    """The method, as it was first released."""
    return subject.final_state(job)


def has_survived(subject: SlurmCommands, witness: str) -> bool:
    """Only the process that first started answers this signal with exit 0. It ends the job."""

    def fate() -> str | None:
        # Slurm drops a signal that meets a reconfigure, so it is sent until the job has ended.
        subject.sh(f"scancel --batch --signal=USR1 {witness}; sleep 0.3", check=False)
        return subject.final_state(witness)

    return subject.eventually(fate, f"job {witness} to end", 300) == "COMPLETED"
