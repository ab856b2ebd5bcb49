"""The calls that the stand-in runtime has. Each module here adds a family of them to the table."""

from . import allocations, copies, devices, driver, launches, ordering, registration
from .table import EXPORTS

__all__ = ["EXPORTS", "allocations", "copies", "devices", "driver", "launches", "ordering", "registration"]
