"""A real control plane on loopback, with vmfit installed from its chart. The fixtures are in conftest.py."""

from .api import Api, ApiError
from .control_plane import ControlPlane
from .install import Installation, Replica
from .kubevirt import KubeVirt, RealKubeVirt, StandInKubeVirt, kubevirt_for
from .process import ROOT, VMFIT, Process, eventually, free_port, tool
from .running import Host, Nodes, RunningVm

__all__ = ["Api", "ApiError", "ControlPlane", "Host", "Installation", "KubeVirt", "Nodes", "Process", "RealKubeVirt",
           "Replica", "ROOT", "RunningVm", "StandInKubeVirt", "VMFIT", "eventually", "free_port", "kubevirt_for", "tool"]
