"""Users' tables to codes and floats, and back. Only this layer knows dtypes and column names."""

from skbn._table.codec import Codec
from skbn._table.column_types import learn_codec
from skbn._table.encoding import Chunk, Reading
from skbn._table.sources import Table, as_table
from skbn._table.variable import Variable

__all__ = ["Chunk", "Codec", "Reading", "Table", "Variable", "as_table", "learn_codec"]
