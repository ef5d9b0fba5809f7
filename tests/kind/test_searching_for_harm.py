"""A few seeds of the search. `make search` runs thousands."""

from conformance.search.run import cases

SEEDS = (10, 20, 26, 31)


def test_no_commit_does_harm_in_silence_and_none_is_wrongly_stopped(lab):
    found = list(cases(iter(SEEDS), lab.release, lab.image(), has_accounting=False))

    assert [each.seed for each in found] == [*SEEDS]
    assert [each for each in found if each.is_silent_harm or each.is_wrongly_stopped] == []
    assert {bool(each.harm) for each in found} == {True, False}, "Choose seeds of both kinds."
