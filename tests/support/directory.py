"""`nsscache` values as the settings that the daemon reads a directory by."""

import yaml

from reconciler.components.directory.settings import Settings
from reconciler.targets.native.render import render
from tests.support.rendering import spec_of


def rendered_with(nsscache, **values):
    return render(spec_of(yaml.safe_dump({"nsscache": nsscache, **values}, sort_keys=False)))


def settings_for(nsscache):
    rendered = rendered_with(nsscache)
    assert not [each for each in rendered.findings if each.id == "bad-directory"]
    return Settings.stored_in(rendered.details)
