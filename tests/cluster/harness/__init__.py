"""A real control plane on loopback, with vmfit installed from its chart. The fixtures are in conftest.py."""

from .api import Api, ApiError
from .control_plane import ControlPlane
from .install import Installation, Replica
from .kubevirt import KubeVirt, RealKubeVirt, StandInKubeVirt
from .process import ROOT, VMFIT, Process, eventually, free_port, tool

__all__ = ["Api", "ApiError", "ControlPlane", "Installation", "KubeVirt", "Process", "RealKubeVirt",
           "Replica", "ROOT", "StandInKubeVirt", "VMFIT", "eventually", "free_port", "tool"]
