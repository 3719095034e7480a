"""Frames and arrays, as users hold them, to the typed columns that the kernels read."""

from .features import read_features, read_training_features
from .schema import Classes, Column, Schema
from .table import Table
from .targets import encode_labels, read_labels, read_targets
from .weights import read_weights, weigh_classes

__all__ = [
    "Classes",
    "Column",
    "Schema",
    "Table",
    "encode_labels",
    "read_features",
    "read_labels",
    "read_targets",
    "read_training_features",
    "read_weights",
    "weigh_classes",
]
