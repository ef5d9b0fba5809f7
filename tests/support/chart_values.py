"""Random values for Slinky's chart."""

import yaml

IMAGE = {"repository": "example.com/slurm", "tag": "26.05-x"}
SETTINGS = [
    {"MinJobAge": 0, "MaxJobCount": 1000000, "EnforcePartLimits": False, "KillWait": 45},
    {"DebugFlags": ["Gres", "Power"], "Licenses": "a;b", "TreeWidth": None, "RebootProgram": ""},
    {"PriorityDecayHalfLife": 0.5, "Odd": {"a": [1, 2]}, "TrackWCKey": True},
    {"MinJobAge": 0},
]
TEXTS = ["A=1", "A=1\n", "A=1\n\nB=2 # why\n\n\n", "", "A=1 \n"]


def random_values(rng, release):
    def some(**choices):
        return {key: rng.choice(each) for key, each in choices.items() if rng.random() < 0.4}

    def container():
        images = [IMAGE, IMAGE | {"digest": "sha256:0"}, *["example.com/x:1"] * (release != "1.0")]
        limits = [{"limits": {"cpu": "1500m", "memory": "2Gi"}}, {"limits": {"nvidia.com/gpu": 8}}, None]
        more = some(resources=limits, args=[["-v"], []], imagePullPolicy=["Never"], env=[[{"name": "A"}]])
        return {"image": rng.choice(images)} | more

    def pods():
        pod = some(
            nodeSelector=[{"a": "b"}, {"kubernetes.io/os": None}, None],
            priorityClassName=["mine"],
            imagePullSecrets=[[{"name": "own"}]],
            volumes=[[{"name": "v", "emptyDir": {}}]],
            affinity=[None, {"nodeAffinity": {}}],
        )
        return {"podSpec": pod} | some(metadata=[{"labels": {"a": "b"}}, {"annotations": {"c": "d"}}])

    def line():
        return some(
            config=["MaxTime=5 State=UP", "Default=NO\n"], configMap=[{"Default": True, "MinNodes": 0}]
        )

    def node_set():
        more = some(
            enabled=[True, False],
            replicas=[0, 3],
            extraConf=["Weight=2 Features=a", "Weight=2\n", "Weight=2 # why"],
            extraConfMap=[{"Features": ["a", "b"], "Weight": 0}],
            partition=[{"enabled": rng.random() < 0.7} | line()],
            ssh=[{"enabled": True}, {"enabled": False}],
            scalingMode=["DaemonSet"],
            useResourceLimits=[True, False],
            updateStrategy=[{"type": "OnDelete"}, {"rollingUpdate": {"maxUnavailable": 2}}],
            pinToNode=[True],
        )
        return {"enabled": True, "slurmd": container(), "logfile": container()} | pods() | more

    login = {"enabled": True, "login": container(), "initconf": container(), "sssdConf": "[sssd]"} | pods()
    login |= some(
        replicas=[2], extraSshdConfig=TEXTS, rootSshAuthorizedKeys=TEXTS, strategy=[{"type": "Recreate"}]
    )
    scripts = [{"a.sh": "#!/bin/sh\ntrue", "b": "#!/bin/sh\n\n"}]
    ref = {"name": "mine", "key": "k"}
    controller = some(
        extraConf=TEXTS,
        extraConfMap=SETTINGS,
        inplaceReconfigure=[True],
        slurmctld=[container()],
        persistence=[{"storageClassName": each} for each in ("-", "", "fast", None)] + [{"enabled": False}],
        metrics=[{"enabled": True}],
        service=[{"port": 7}],
    )
    accounting = some(extraConf=TEXTS, extraConfMap=SETTINGS, external=[True], storageConfig=[{"host": "db"}])
    values = some(
        nameOverride=["pro", "x"],
        fullnameOverride=["whole-"],
        clusterName=["named"],
        imagePullPolicy=["Always"],
        imagePullSecrets=[[{"name": "shared"}]],
        priorityClassName=["old"],
        priorityClass=[{"enabled": True}, {"enabled": True, "create": True, "description": "d"}],
        slurmKeyRef=[ref],
        jwtHs256KeyRef=[ref],
        slurmKey=[{"secretRef": ref, "create": False}],
        jwtKey=[{"secretRef": {"name": "jwt"}}],
        jwksKeys=[{"enabled": True}],
        sssd=[{"conf": "[sssd]\nx = 1"}, {"secretRef": ref}],
        configFiles=[{"gres.conf": "Name=gpu", "x.lua": "\n-- x\n"}],
        prologScripts=scripts,
        epilogScripts=scripts,
        prologSlurmctldScripts=scripts,
        epilogSlurmctldScripts=scripts,
        controller=[controller | pods()],
        restapi=[some(replicas=[2], pdb=[{"enabled": True}], slurmrestd=[container()]) | pods()],
        accounting=[{"enabled": True} | accounting | pods()],
        nodesets=[some(a=[node_set()], b=[node_set()], slinky=[node_set(), {"replicas": 2}, {}])],
        nodesetDefaults=[some(replicas=[5], extraConfMap=[{"Weight": 3}], podSpec=[{"tolerations": [{}]}])],
        loginsets=[some(a=[login], slinky=[{"enabled": True}])],
        partitions=[
            some(all=[{"enabled": True} | line()], p=[{"enabled": True, "nodesets": ["ALL"]} | line()])
        ],
        vendor=[{"nvidia": {"dcgm": {"enabled": True} | some(jobMappingDir=["/m"], scriptPriority=["10"])}}],
        extraObjects=[
            [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "namespace": "hpc"}}]
        ],
    )
    return yaml.safe_dump(values, sort_keys=False)
