"""Write nothing to a cluster that has lost its state, its keys or its database, until someone has decided."""

from reconciler.cluster.stops import Outage
from reconciler.sync.context import Attempt


def take_stock(attempt: Attempt) -> None:
    context, record = attempt.context, attempt.context.record
    if context.site.is_new:
        return
    lost, renewed = [], set()
    assets = [*attempt.target.assets(attempt.rendered, attempt.plan)]
    for asset in assets:
        if asset.inside in renewed or (asset.key in record.given_up and not asset.is_in_use()):
            renewed.add(asset.key)
            asset.start_anew()
            record.kept = [key for key in record.kept if key != asset.key]
        elif asset.key in record.kept or asset.is_in_use():
            lost += [asset] * asset.is_missing(was_missing=asset.key in record.lost)
    # The commit and the release before it each come here, and only one of them may have an asset.
    record.lost = sorted({*record.lost} - {each.key for each in assets} | {each.key for each in lost})
    record.kept = sorted({*record.kept, *record.lost})
    record.given_up = [key for key in record.given_up if key in record.lost]
    if lost:
        raise Outage(*(each.if_lost for each in lost))


def note_stock(attempt: Attempt) -> None:
    """From now on, whatever is there is missed if it goes."""
    record, target = attempt.context.record, attempt.target
    new = [each for each in target.assets(attempt.rendered, None) if each.key not in record.kept]
    for asset in new if new and target.controller() else []:
        asset.mark()
        if asset.is_there():
            record.kept.append(asset.key)
