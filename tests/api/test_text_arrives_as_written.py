"""What a file says reaches Kubernetes, whatever characters it says it in."""

from reconciler.kube.ref import Ref
from tests.support.charts import in_folder, one_chart, template
from tests.support.sources import chart, first_state, settings, value_of
from tests.support.sources import source as source

GREETING = "Welcome \N{ROCKET} \N{CJK UNIFIED IDEOGRAPH-20BB7} caf\N{LATIN SMALL LETTER E WITH ACUTE}"


def test_an_emoji_in_a_delivered_file_is_written(source, kube, name):
    revision = source.push(in_folder(name, {"cluster.yaml": "", "files/motd": GREETING}))
    with source.daemon() as daemon:
        first = first_state(daemon, name, revision)
    assert first["state"] == "Applying", first["message"]
    assert kube.get(Ref("v1", "ConfigMap", name, f"{name}-config"))["data"]["motd"] == GREETING


def test_an_emoji_in_a_chart_goes_live(source, kube, name):
    source.deploy(chart(name, "plain"))
    source.deploy(chart(name, GREETING))
    assert value_of(kube, name) == GREETING


def test_a_change_after_a_hash_goes_live_in_a_charts_own_conf_file(source, kube, name):
    for color in ("#ff0000", "#00ff00"):
        data = f"data: {{theme.conf: 'color={color}'}}"
        source.deploy(in_folder(name, one_chart(template("ConfigMap", "settings", data))))
    assert settings(kube, name)["data"] == {"theme.conf": "color=#00ff00"}
