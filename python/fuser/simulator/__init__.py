"""A strict simulator that executes PTX with NumPy, many threads at a time."""

from fuser.simulator.counters import Counters, Profile
from fuser.simulator.device import Device, Function, Module
from fuser.simulator.faults import SimulationError

__all__ = ["Counters", "Device", "Function", "Module", "Profile", "SimulationError"]
