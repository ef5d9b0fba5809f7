"""What `slurmcd` prints, taken apart."""

import json
import re


def rows(done):
    """Of `status --format=json`, by cluster."""
    assert done.stdout, done.stderr
    return {each["name"]: each for each in json.loads(done.stdout)["clusters"]}


def found(status, severity="error"):
    """The message of each finding in a row, by id."""
    messages = {}
    for each in status["findings"]:
        if each["severity"] == severity:
            messages[each["id"]] = f"{messages.get(each['id'], '')} {each['message']}".lstrip()
    return messages


def ids_in(text):
    """Of the errors in a command's text."""
    return set(re.findall(r"(?m): error\b.*\[([a-z-]+)\]$", text))
