"""Looking inside a model: each layer's constants, register widths, noise and time."""

from bittrue.report.inspection.page import write_page
from bittrue.report.inspection.records import Inspection
from bittrue.report.inspection.survey import inspect

__all__ = ["Inspection", "inspect", "write_page"]
