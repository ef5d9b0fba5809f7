import random
import re
from dataclasses import replace

import pytest

from conformance.lab.openldap import made_up_key
from reconciler.components.directory.answer import Answer, Person, Team
from reconciler.components.directory.associations import staying, wanted
from reconciler.components.directory.changes import doubtful_losses, next_list
from reconciler.components.directory.delivery import Parcel
from reconciler.components.directory.listing import (
    Group,
    Listing,
    User,
    lines_of,
    listing_in,
    listing_of_git,
    parts_of,
)
from reconciler.components.directory.settings import Settings
from reconciler.components.directory.vetting import beside, displaced, vetted
from reconciler.guards.decide import decide
from reconciler.render.rendered import MAX_CONFIG_MAP_BYTES
from reconciler.slurm.sacctmgr import Catalog
from reconciler.state.directory import Directory
from reconciler.state.health import DirectoryHealth
from reconciler.state.record import Record
from reconciler.state.requests import REMOVALS, take_up
from tests.support.directory import rendered_with
from tests.support.guards import change, job, release, running

KEY = made_up_key()
SETTINGS = Settings(source="ldap", url="ldaps://ldap")
LDAP = {"source": "ldap", "ldap_uri": "ldaps://ldap", "ldap_base": "dc=org"}


def listing(*groups, **uids):
    users = {name: User(name, uid, uid, f"/home/{name}", "/bin/bash", (KEY,)) for name, uid in uids.items()}
    return Listing(users, {each.name: each for each in groups})


def crowd(count, *groups):
    return listing(*groups, **{f"u{number}": 2000 + number for number in range(count)})


def person(name, uid, **more):
    return Person(name, str(uid), **{"gid": str(uid), **more})


def config(**default):
    return {"nsscacheConfig": {"default": default}}


@pytest.mark.parametrize("nsscache", [{}, {"sudoGroups": ["a"]}, {"enabled": False, **config(**LDAP)}])
def test_it_is_off_unless_a_directory_is_named(nsscache):
    assert rendered_with(nsscache).objects == rendered_with(None).objects
    assert "directory" not in rendered_with(nsscache).details
    assert any("names no directory" in each.message for each in rendered_with(nsscache).findings) == (
        "sudoGroups" in nsscache
    )


def test_once_it_is_on_no_setting_replaces_a_pod_and_login_groups_may_be_the_directorys():
    login = {"groups": [{"name": "optics"}]}
    one = rendered_with(config(**LDAP), login=login)
    other = rendered_with({"groups": ["a"], **config(**LDAP | {"ldap_uri": "ldaps://other"})}, login=login)

    assert one.objects == other.objects and one.details != other.details
    assert "unknown-group" not in [each.id for each in one.findings]


@pytest.mark.parametrize(
    "wrong",
    [
        {"source": "nis"},
        {"ldap_uri": "ldaps://me:hunter22@ldap"},
        {"ldap_uri": "ldap://a ldap://b"},
        {"ldap_uri": "ldap://[:x"},
        {"ldap_bind_password": "hunter22"},
        {"ldap_scope": "deep"},
        {"ldap_tls_starttls": "maybe"},
        {"ldap_filter": "(a=b"},
        {"ldap_default_shell": "/bin/sh:0"},
        {"ldap_override_home_dir": "home/%%u"},
    ],
    ids=str,
)
def test_a_wrong_setting_is_refused_at_its_line_and_no_password_is_quoted(wrong):
    others = {key: value for key, value in LDAP.items() if key not in wrong}
    found = [each for each in rendered_with(config(**wrong, **others)).findings if each.id == "bad-directory"]

    assert (found[0].severity, found[0].line) == ("error", 4)
    assert "hunter22" not in str(found)


@pytest.mark.parametrize(
    ("sections", "id", "words"),
    [
        ({"default": LDAP | {"ldap_tls_startls": 1}}, "no-effect", "ldap_tls_starttls"),
        ({"default": LDAP, "passwd": {"ldap_fliter": "(a=b)"}}, "no-effect", "ldap_filter"),
        ({"default": LDAP, "pasword": {"ldap_filter": "(a=b)"}}, "unknown-key", "passwd"),
        ({"default": LDAP | {"ldap_filter": "(a=b)"}}, "directory-filter-shared", "under passwd"),
    ],
)
def test_a_key_that_would_not_do_what_is_meant_is_warned_of(sections, id, words):
    def said(nsscache):
        return [each for each in rendered_with(nsscache).findings if each.severity == "warning"]

    assert [(each.id, words in each.fix) for each in said({"nsscacheConfig": sections})] == [(id, True)]
    assert said(config(**LDAP | {"source": "LDAP", "ldap_rfc2307bis": 1})) == []


def test_what_could_do_harm_is_skipped_and_the_rest_is_kept():
    people = [
        person("ada", 2001, keys=(f"{KEY} ada@laptop", f'command="sh" {KEY}')),
        person("root", 2002),
        person("zero", 0),
        person("wheelie", 2003, gid="27"),
        person("x\nroot", 2004),
        person("colon", 2005, shell="/bin/sh:x"),
        person("climber", 2006, home="/home/../etc/x"),
        person("set", 2007),
        person("debians", 64030),
        person("squatter", 2008, home="/etc/slurm/slurmcd/setup.d"),
        person("linker", 2009, home="/home/linker/link/setup.d"),
    ]
    teams = [Team("wheel", "3000"), Team("low", "27"), Team("ok", "3001", frozenset({"ada", "root"}))]

    found, skipped = vetted(Answer(people, teams), SETTINGS, Listing())

    assert found == listing(Group("ok", 3001, frozenset({"ada"})), ada=2001)
    assert len(skipped) == 13 and "user x?root (its name)" in skipped


def test_a_second_entry_with_a_users_name_or_uid_neither_gets_in_nor_locks_that_user_out():
    known = listing(ada=2001, bob=2002)
    people = [person("eve", 2001), person("ada", 2001, keys=(KEY,)), person("ada", 2009)]
    people += [
        person("bob", 2002, keys=(made_up_key(),)),
        person("bob", 2002),
        person("c", 3000),
        person("d", 3000),
    ]

    assert vetted(Answer(people), SETTINGS, known)[0] == known


def test_only_members_of_the_named_groups_get_in():
    people = [person("ada", 2001), person("bob", 2002, gid="3000"), person("eve", 2003)]
    answer = Answer(people, [Team("hpc", "3000", frozenset({"ada"})), Team("other", "", frozenset({"eve"}))])

    found, skipped = vetted(answer, replace(SETTINGS, groups=["hpc", "typo"]), Listing())

    assert ([*found.users], skipped) == (["ada", "bob"], ["group typo (not found)"])


def test_git_wins_a_name_a_uid_and_a_gid():
    git = replace(listing(Group("admins", 3000), ada=2001), sudo=frozenset({3000}))
    theirs = listing(Group("admins", 3001), Group("x", 3000), ada=2005, eve=2001, sneak=3000, bob=2002)

    assert beside(git, theirs)[0] == listing(bob=2002)


def test_a_commit_displaces_only_those_whose_name_or_uid_it_takes_or_to_whom_it_would_give_sudo():
    theirs = listing(ada=2001, bob=2002, cy=2003, dee=5000)

    def displaced_by(settings):
        return displaced(Listing(), listing_of_git(release(settings=settings).rendered.files), theirs)

    assert displaced_by("users: {ada: {uid: 2001}, breakglass: {uid: 4000, gid: 5000}}") == {}
    assert displaced_by("users: {bob: {uid: 4000}, other: {uid: 2003}}") == {"bob": 2002, "cy": 2003}
    assert displaced_by("groups: {admins: {gid: 5000, sudo: true}}") == {"dee": 5000}
    assert displaced(Listing(), listing(ada=2001), theirs, stays=False).keys() == {"bob", "cy", "dee"}


def test_a_commit_that_displaces_a_user_with_a_job_is_held():
    before, after = release(), release(settings="users: {other: {uid: 2003}}")

    def holds(user):
        snapshot = running(before, job(user=user), displaced={"cy": 2003})
        return [each.finding.id for each in decide(change(before, after), snapshot)]

    assert (holds("cy"), holds("dee")) == (["user-in-use"], [])


@pytest.mark.parametrize("seed", range(20))
def test_whatever_a_directory_says_is_stored_as_plain_lines_that_read_back(seed):
    rng = random.Random(seed)

    def text(good):
        return good if rng.random() < 0.8 else good + "".join(rng.choices("a1:,\n\r '$`/\\\0é\x85", k=2))

    names = [text(f"u{rng.randrange(60)}") for _ in range(60)]
    people = [
        Person(each, text(str(2000 + n)), text("3000"), text("/home/x"), text("/bin/sh"), (text(KEY),))
        for n, each in enumerate(names)
    ]
    teams = [Team(text(f"g{n}"), text(str(4000 + n)), frozenset(rng.sample(names, 9))) for n in range(9)]
    found, _ = vetted(Answer(people, teams), SETTINGS, Listing())
    parts = parts_of(found, ["g1"], ())

    assert found.users and listing_in(parts) == found
    assert re.fullmatch(r"[\w\n :*!/,.+=%#()-]*", "".join(parts.values()), re.ASCII)


def test_many_losses_are_doubted_and_a_few_are_not():
    def doubted(had, fresh, is_partial=False):
        return len(doubtful_losses(had, fresh, is_partial=is_partial))

    keyless = Listing({name: replace(each, keys=()) for name, each in crowd(100).users.items()})
    in_group = crowd(100, Group("hpc", 5000, frozenset(crowd(100).users)))

    assert [doubted(crowd(100), crowd(left)) for left in (200, 80, 79, 0)] == [0, 0, 21, 100]
    assert [doubted(crowd(3), crowd(left)) for left in (1, 0)] == [0, 3]
    assert doubted(crowd(100), keyless) == doubted(in_group, crowd(100)) == 100
    assert doubted(crowd(100), crowd(99), is_partial=True) == 1


def test_a_user_who_leaves_is_locked_out_first_and_keeps_name_and_uid_until_seen_idle():
    admins = Group("admins", 3000, frozenset({"ada"}))
    had, fresh = listing(admins, ada=2001), listing(Group("admins", 3000), ada=2002, heir=2001, bob=2003)

    first = next_list(had, fresh, idle={"ada"})
    parts = parts_of(first, ["admins"], ())

    assert (sorted(first.users), first.locked, first.groups["admins"]) == (["ada", "bob"], ["ada"], admins)
    assert lines_of("key", parts) == [f"bob {KEY}"]
    assert lines_of("sudoers", parts) == ["%#3000,!#2001 ALL=(ALL:ALL) NOPASSWD: ALL"]
    assert next_list(first, fresh, idle=()) == first
    assert next_list(first, had, idle=()).users["ada"] == had.users["ada"]
    gone = next_list(first, fresh, idle={"ada"})
    assert ([*gone.users], next_list(gone, fresh, idle=())) == (["bob"], fresh)


def test_ten_thousand_users_with_large_keys_fit_and_one_more_changes_one_part():
    key = made_up_key(512)
    users = {name: replace(each, keys=(key,)) for name, each in crowd(10_001).users.items()}
    after = Parcel(parts_of(Listing(dict(users)), (), ()))
    del users["u7"]
    before = Parcel(parts_of(Listing(users), (), ()))
    sums = "".join(f"{digest}  {part}\n" for part, digest in before._sums.items())

    assert max(map(len, after.parts.values())) < MAX_CONFIG_MAP_BYTES
    assert after.script(sums).count("mv .next ") == 1


def test_only_associations_made_for_the_directory_are_deleted_and_none_that_a_job_uses():
    ours = "slurmcd-directory lab x"
    rows = ["root|||||", f"hpc|||root||{ours}", "hpc|by-hand||||", "hpc|in-git||||slurmcd lab x"]
    rows += [f"hpc|{name}||||{ours}" for name in ("gone", "locked", "busy")]
    catalog = Catalog("lab", "", "\n".join(rows), "slurmcd-directory")

    entries = wanted(catalog, listing(**{"by-hand": 2001, "new": 2002}), "hpc")
    steps, _ = catalog.removals(entries + staying(catalog, {"locked"}, {("user", "busy", "hpc")}))

    assert [each.name for each in entries] == ["hpc", "new"]
    assert [each.key for each in steps] == [("user", "gone", "hpc")]
    assert [each.key[1] for each in Catalog("lab", "", "\n".join(rows)).removals([])[0]] == ["in-git"]


def test_an_acceptance_covers_only_the_removals_that_were_shown():
    record = Record.empty()
    record.directory = Directory(doubted="these")

    take_up(record, {REMOVALS: "others"})
    assert not record.directory.is_accepted
    take_up(record, {REMOVALS: "these"})
    assert Record.load(record.dump()).directory.is_accepted


def test_the_health_gives_the_lists_age():
    stale = DirectoryHealth(users=2, locked_out=1, read_at="2020-01-01T00:00:00Z")

    assert re.fullmatch(r"2 users, 1 locked out, \d+\w+ old", str(stale)) and stale.age > 1e8
    assert str(DirectoryHealth(users=1, is_current=True)) == "1 user, current"
    assert DirectoryHealth().to_json()["ageSeconds"] is None
