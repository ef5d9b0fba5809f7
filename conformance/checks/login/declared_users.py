from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, declare, new_key, ssh, worker
from conformance.suite.check import check, control


@check(
    "login-declared-user",
    "A declared user MUST log in with ssh by a declared key alone, with the same ids on login, worker and "
    "controller and with no pod restarted.",
    on=WHOLE,
)
def declared_user(cluster: Reconciled) -> None:
    pods = cluster.incarnations()
    declare(cluster, "ada", 2001, groups=["staff-a"], shell="/bin/zsh")
    declare(cluster, "bob", 2002, groups=["admins"])

    cluster.deploy()

    ids = "uid=2001(ada) gid=2001(ada) groups=2001(ada),3000(staff-a)"
    assert ssh(cluster, "ada", "id; echo $ZSH_NAME $PWD").splitlines() == [ids, "zsh /home/ada"]
    assert cluster.sh("id ada", worker(cluster)) == ids
    on_controller = cluster.sh("id ada 2>&1", check=False)
    assert ssh(cluster, "bob", "sudo -n id -u").splitlines()[-1] == "0"
    assert ssh(cluster, "ada", "sudo -n true 2>/dev/null || echo refused") == "refused"
    assert "Permission denied (publickey" in ssh(cluster, "bob", "id", key="ada")

    cluster.edit("cluster.yaml", {"users": {"ada": {"sshKeys": []}, "bob": None}})
    cluster.deploy()

    assert "Permission denied (publickey" in ssh(cluster, "ada", "id")
    assert "no such user" in cluster.sh("LC_ALL=C id bob 2>&1 || true", worker(cluster))
    assert cluster.incarnations() == pods
    assert on_controller == ids, f"The controller says: {on_controller}"


@control("login-undeclared-user", "A user that no commit declares MUST be refused.", on=WHOLE)
def undeclared_user(cluster: Reconciled) -> None:
    new_key(cluster, "eve")

    assert "Permission denied (publickey" in ssh(cluster, "eve", "id")
