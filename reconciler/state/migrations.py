"""From each stored format to the next. They work on plain JSON, so that they outlast the models."""

from reconciler.state.stored import Json


def record_from_1(data: Json) -> Json:
    """Format 1 kept a failure only in the daemon's memory, and of a hold only its finding."""
    status = data["status"]
    added: Json = {}
    if status is None:
        return data
    revision = status["desiredRevision"]
    if status["state"] == "RolledBack":
        added["failed"] = {"revision": revision, "findings": _errors(status)}
    # An approved commit may still be under way, such as a removal that waits for jobs.
    turns = [status, *data["history"]] if status["state"] in ("Held", "Applying") else []
    held = [each for each in turns if (each["state"], each["desiredRevision"]) == ("Held", revision)]
    return {**data, **added, "held": [{"id": each["id"]} for turn in held[:1] for each in _errors(turn)]}


def _errors(status: Json) -> list[Json]:
    return [each for each in status["findings"] if each["severity"] == "error"]
