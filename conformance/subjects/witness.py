"""A job whose process can be shown to be alive. Slurm may say RUNNING for a while after it is not."""

from conformance.subjects.commands import SlurmCommands

_UNFINISHED = ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING")
_WITNESS = (
    "trap 'exit 0' USR1; scontrol update JobId=$SLURM_JOB_ID Comment=listening; sleep 3600 & wait; exit 1"
)


def start_witness(subject: SlurmCommands, options: str = "") -> str:
    job = subject.submit(f"--no-requeue {options}", _WITNESS)
    subject.eventually(
        lambda: subject.sh(f"squeue -h -j {job} -o %k") == "listening", f"job {job} to run", 300
    )
    return job


def final_state(subject: SlurmCommands, job: str) -> str | None:
    """None until the job has ended."""
    state = subject.jobs().get(job, "FORGOTTEN")
    return None if state in _UNFINISHED else state


def has_survived(subject: SlurmCommands, witness: str) -> bool:
    """Only the process that first started answers this signal with exit 0. It ends the job."""

    def fate() -> str | None:
        # Slurm drops a signal that meets a reconfigure, so it is sent until the job has ended.
        subject.sh(f"scancel --batch --signal=USR1 {witness}; sleep 0.3", check=False)
        return final_state(subject, witness)

    return subject.eventually(fate, f"job {witness} to end", 300) == "COMPLETED"
