"""Store the release, and which objects may come to exist, before the first of them is written."""

from dataclasses import replace

from reconciler.findings import Refusal, error
from reconciler.kube.ref import Ref
from reconciler.state.release import Release, pack
from reconciler.sync.context import Attempt, Context
from reconciler.sync.soak import before_the_write

# Kubernetes' limit on the data of a Secret.
_MOST_BYTES = 1024 * 1024


def store_intent(attempt: Attempt) -> None:
    context, record, release = attempt.context, attempt.context.record, attempt.release
    context.memory.judged = release.digest
    if record.pending == release.digest and context.release(release.digest):
        return
    _keep(context, release)
    if (found := attempt.as_found) and not (record.good or record.pending):
        record.adopted = True
        if attempt.target.can_go_back_to(found.rendered):
            _keep(context, found := replace(found, sunk=release.sunk))
            record.good = found.digest
    before_the_write(context, release.digest, goes_back=attempt.goes_back)
    record.pending = release.digest
    record.progress.pop(release.digest, None)
    record.inventory = [*record.unwanted_by(release.rendered), *map(Ref.of, release.rendered.objects)]
    context.save()


def _keep(context: Context, release: Release) -> None:
    packed = pack(release)
    if len(packed) > _MOST_BYTES:
        message = f"The rendered cluster takes {len(packed) >> 10} KiB compressed, and the limit is 1 MiB."
        fix = "Move large files to an image or a volume."
        raise Refusal(error("too-large", context.site.origin, message, fix))
    if not context.store.exists:
        # Or a pass killed here would leave a release with no record, which looks like a cluster that has run.
        context.save()
    context.store.keep(release.digest, packed, context.record)
    context.memory.releases[release.digest] = release
