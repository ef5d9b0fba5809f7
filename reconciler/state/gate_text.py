"""What `status` and the status page add to the message of a cluster whose commits wait."""

from reconciler.findings import counted, first_few
from reconciler.spec.policy import duration
from reconciler.state.status import Gate, State, Status, seconds_since


def time_left(gate: Gate) -> str:
    return (
        f"About {duration(max(-seconds_since(gate.until), 1))} left, until {gate.until}."
        if gate.until
        else ""
    )


def gate_lines(status: Status) -> list[str]:
    if (gate := status.gate) is None:
        return []
    lines = [time_left(gate)]
    if status.state is not State.WAITING:
        lines.insert(0, f"{gate.waiting[0][:12]} is waiting for {gate.reason}.")
    elif len(gate.waiting) > 1:
        lines.append(f"Waiting with it: {_listed(gate.waiting[1:])}.")
    if gate.ahead:
        lines.append(f"Gone ahead: {_listed(gate.ahead)}.")
    return [*filter(None, lines)]


def _listed(revisions: tuple[str, ...]) -> str:
    return f"{counted(len(revisions), 'commit')} ({first_few([each[:7] for each in revisions], 5)})"
