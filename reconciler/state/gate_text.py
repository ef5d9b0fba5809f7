"""What `status` and the status page add to the message of a cluster whose commits wait."""

from reconciler.findings import counted, first_few
from reconciler.spec.policy import duration
from reconciler.state.status import Gate, State, Status, seconds_since


def _outlook(gate: Gate) -> str:
    if gate.is_blocked:
        return "Blocked: this does not end by itself. Push a fix or a revert."
    if not gate.until:
        return ""
    left = -seconds_since(gate.until)
    return (
        f"About {duration(left)} left, until {gate.until}." if left >= 1 else f"It was due at {gate.until}."
    )


def gate_lines(status: Status) -> list[str]:
    if (gate := status.gate) is None:
        return []
    lines = [_outlook(gate)]
    if status.state is not State.WAITING:
        lines.insert(0, f"{gate.waiting[0][:12]} is waiting for {gate.reason}.")
    elif gate.waiting != (status.desired_revision,):
        lines.append(f"Waiting: {_listed(gate.waiting)}.")
    if gate.ahead:
        lines.append(f"Gone ahead: {_listed(gate.ahead)}.")
    return [*filter(None, lines)]


def _listed(revisions: tuple[str, ...]) -> str:
    return f"{counted(len(revisions), 'commit')} ({first_few([each[:7] for each in revisions], 5)})"
