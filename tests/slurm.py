"""A Slurm cluster of this one machine, on loopback. It needs slurmctld, slurmd and slurm-client."""

import getpass
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser={user}
SlurmdUser={user}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
AuthInfo=cred_expire=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes={host} Default=YES MaxTime=600 State=UP
"""


def call(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


@contextmanager
def cluster(folder):
    """Needs SLURM_CONF to name `folder`/slurm.conf."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = [each.getsockname()[1] for each in (a, b)]
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    (folder / "slurm.conf").write_text(CONFIGURATION.format(**locals()))
    assert os.environ["SLURM_CONF"] == str(folder / "slurm.conf")
    with ExitStack() as stack:
        for daemon in ("slurmctld", "slurmd"):
            log = stack.enter_context((folder / f"{daemon}.log").open("w"))
            process = stack.enter_context(subprocess.Popen([daemon, "-D"], stdout=log, stderr=log))
            stack.callback(process.kill)
        wait_until(lambda: "idle" in call("sinfo", "-h", "-o", "%t"), 120)
        try:
            yield
        finally:
            call("scancel", "--signal=KILL", "--full", "--user", user)
