"""`nsscache.groups` now says who may use the cluster, and the directory's token is read only once."""

from collections.abc import Iterator

from reconciler.findings import error, first_few, info, warning
from reconciler.spec.value import Value
from reconciler.upgrade import directory_groups as groups
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Result, ValueEdit

ID = "user-groups"


def rule(crossing: Crossing) -> Iterator[Result]:
    if not groups.uses_scim(crossing):
        return
    listed, today = groups.listed(crossing), groups.in_parameters(crossing)
    left_out = [each.text for each in today if each.text not in {one.text for one in listed}]
    if listed and left_out:
        message = (
            "From 8.0, nsscache.groups wins over groups= in scim_users_parameters. Users who are only in "
            f"{first_few(left_out, 5)} {groups.harm(crossing)}."
        )
        fix = f"Add {first_few(left_out, 5)} to nsscache.groups. {groups.DRY_RUN}"
        report = error if groups.deletes_users(crossing) else warning
        edit = ValueEdit.of("nsscache.groups", Value([*listed, *map(Value.of, left_out)]))
        yield Advice(report(ID, crossing.near("nsscache.groups"), message, fix), edit)
    elif not (listed or today):
        message = (
            "These values name no group of the directory, and SUNK 8 then takes slurm-users. Users outside "
            f"that group {groups.harm(crossing)}."
        )
        fix = f"List your users' groups in nsscache.groups. {groups.DRY_RUN}"
        yield warning(ID, crossing.near("nsscache"), message, fix)
    if (secret := crossing.given("nsscache.existingSecret")).text:
        message = (
            "The directory's token in this Secret is now read only when nsscache starts. Once you rotate "
            "it, new users won't appear."
        )
        yield info("token-read-once", crossing.at(secret), message, "Restart nsscache after each rotation.")
