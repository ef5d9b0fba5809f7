"""JUnit, which has one word for skipped and unsupported, so each case also has its outcome as a property."""

import re
from xml.etree import ElementTree

from conformance.reporting.model import Outcome, Report, Run

_TAGS = {
    Outcome.FAILED: "failure",
    Outcome.ERROR: "error",
    Outcome.SKIPPED: "skipped",
    Outcome.UNSUPPORTED: "skipped",
}
# Logs can hold these, and XML can't, even escaped.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def as_junit(report: Report) -> str:
    root = ElementTree.Element("testsuites", name="slurmcd conformance")
    root.extend(map(_suite, report.runs))
    ElementTree.indent(root)
    return _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode")) + "\n"


def _suite(run: Run) -> ElementTree.Element:
    counts = run.counts
    suite = ElementTree.Element(
        "testsuite",
        name=run.title,
        tests=str(len(run.results)),
        failures=str(counts[Outcome.FAILED]),
        errors=str(counts[Outcome.ERROR]),
        skipped=str(counts[Outcome.SKIPPED] + counts[Outcome.UNSUPPORTED]),
        time=str(run.seconds),
        timestamp=run.started.isoformat(),
    )
    for each in run.results:
        case = ElementTree.SubElement(
            suite, "testcase", classname=each.area, name=each.id, time=str(each.seconds)
        )
        properties = ElementTree.SubElement(case, "properties")
        for name, value in (("must", each.must), ("kind", each.kind), ("outcome", each.outcome.value)):
            ElementTree.SubElement(properties, "property", name=name, value=value)
        if tag := _TAGS.get(each.outcome):
            ElementTree.SubElement(case, tag, type=each.outcome.value, message=each.reason).text = each.log
    return suite
