"""Runs jobs in this process, in several on this machine, or on a Ray cluster."""

from xla_ml.farm.base import Farm
from xla_ml.farm.opening import open_farm
from xla_ml.farm.packing import shipped

__all__ = ["Farm", "open_farm", "shipped"]
