"""The one place where input is checked and put in a form that the core reads in place.

Values are not scanned here: the core finds NaN and infinity during its own pass.
"""

from lineal.inputs.dataset import Dataset, Schema, read_dataset, read_features, read_weights
from lineal.inputs.matrix import ColumnBlocks, Expansion, Matrix, SparseArrays, read_matrix

__all__ = [
    "ColumnBlocks",
    "Dataset",
    "Expansion",
    "Matrix",
    "Schema",
    "SparseArrays",
    "read_dataset",
    "read_features",
    "read_matrix",
    "read_weights",
]
