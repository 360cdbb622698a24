"""The model that users hold: loading, running, classifying and saving it."""

from bittrue.model.loading import load
from bittrue.model.model import Model
from bittrue.model.ranking import Prediction
from bittrue.quantizer.summary import Summary

__all__ = ["Model", "Prediction", "Summary", "load"]
