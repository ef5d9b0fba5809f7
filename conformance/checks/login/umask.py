from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, declare, ssh
from conformance.suite.check import check, control

_AND_IN_A_JOB = "umask; srun -D / sh -c umask"


@check(
    "login-umask",
    "compute.umask MUST hold in a user's shell and jobs until they choose another, with no pod restarted.",
    on=WHOLE,
)
def umask(cluster: Reconciled) -> None:
    pods = cluster.incarnations()
    declare(cluster, "una", 2011)
    declare(cluster, "zed", 2012, shell="/bin/zsh")

    cluster.deploy(values={"compute": {"umask": "0027"}})

    assert ssh(cluster, "una", _AND_IN_A_JOB).split() == ["0027", "0027"]
    assert ssh(cluster, "zed", "umask") == "027"
    assert ssh(cluster, "una", "umask 077; bash -lc umask") == "0077"
    assert cluster.incarnations() == pods


@control("login-umask-removed", "Without compute.umask, shells MUST have the image's.", on=WHOLE)
def umask_removed(cluster: Reconciled) -> None:
    declare(cluster, "una", 2011)

    cluster.deploy(values={"compute": {"umask": None}})

    assert ssh(cluster, "una", _AND_IN_A_JOB).split() == ["0022", "0022"]
