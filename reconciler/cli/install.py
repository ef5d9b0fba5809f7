"""`slurmcd install`: the daemon's own manifests."""

import re
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from reconciler.cli.run import Branch, Folder, clusters_folder, run

_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


def install(
    run_options: Annotated[
        list[str] | None, typer.Argument(metavar="-- OPTION", help="More options for `slurmcd run`.")
    ] = None,
    repo: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="The repository.", show_default="the key repo of the Secret slurmcd"
        ),
    ] = None,
    branch: Branch = "main",
    path: Folder = "clusters",
    image: Annotated[
        str | None,
        typer.Option(
            help="Your build of images/daemon/Dockerfile.", show_default="localhost/slurmcd:VERSION"
        ),
    ] = None,
    namespace: Annotated[str, typer.Option(help="Where the daemon runs.")] = "slurmcd",
    manage: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMESPACE", help="Let it write there only. Repeatable.", show_default="all"),
    ] = None,
    replicas: Annotated[int, typer.Option(min=1, help="One leads, and the rest stand by.")] = 2,
    schedule_pods: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMESPACE",
            help="Let its Pod scheduler bind Pods there, or with '*' anywhere. Repeatable.",
            show_default="nowhere",
        ),
    ] = None,
) -> None:
    """Print the manifests that run the daemon in a cluster, for `kubectl apply -f -`."""
    import json

    import yaml

    from reconciler.daemon.manifests import Installation
    from reconciler.git.remote import Remote

    scheduled = list(dict.fromkeys(schedule_pods or []))
    for name in [namespace, *(manage or []), *(each for each in scheduled if each != "*")]:
        if not _NAMESPACE.fullmatch(name):
            raise typer.BadParameter(f"{name!r} is not a namespace's name: use a-z, 0-9 and -.")
    remote = Remote.parse(repo or ".", branch)
    if remote.username or remote.password:
        _note("The login in --repo is left out. Put it in the Secret slurmcd, as username and password.")
    if repo and remote.local:
        _note(f"{remote.url} is a folder on this machine. The pods will need it mounted at that path.")
    if not repo:
        _note("With no --repo, the daemon takes the address from the key repo of the Secret slurmcd.")
    arguments = [
        *([f"--repo={remote.url}"] if repo else []),
        f"--branch={remote.branch}",
        f"--path={clusters_folder(path) or '.'}",
        *_checked(run_options or []),
    ]
    installation = Installation(
        namespace=namespace,
        image=image or f"localhost/slurmcd:{version('slurmcd')}",
        replicas=replicas,
        managed=list(dict.fromkeys(manage or [])),
        arguments=arguments,
        repo_from_secret=not repo,
        scheduled=scheduled,
    )
    # Through JSON, so that shared parts don't come out as YAML anchors.
    print(yaml.safe_dump_all(json.loads(json.dumps(installation.objects())), sort_keys=False), end="")


def _checked(options: list[str]) -> list[str]:
    """A mistake is better found now than in a pod that crashes."""
    app = typer.Typer(add_completion=False)
    app.command()(run)
    parsed = typer.main.get_command(app).make_context("slurmcd run", ["--repo=", *options]).params
    if parsed["once"] or parsed["repo"]:
        raise typer.BadParameter("--once and --repo can't follow --.")
    return options


def _note(text: str) -> None:
    print(f"slurmcd: {text}", file=sys.stderr)
