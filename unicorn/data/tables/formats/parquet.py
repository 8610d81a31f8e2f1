"""Parquet. A struct's fields become columns, and a duration keeps its unit."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.parquet as pq

from unicorn.data.tables import limits
from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.spellings import stated_units
from unicorn.data.tables.table import Table


def _read(file: TableFile) -> Table | None:
    if file.suffix not in (".parquet", ".pq"):
        return None
    shape = pq.read_metadata(file.path)
    limits.check_shape(file.path, shape.num_rows, shape.num_columns)
    size = sum(shape.row_group(group).total_byte_size for group in range(shape.num_row_groups))
    limits.BYTES.check(file.path, size, size)
    # As a dictionary, a long text that fills a column is held once.
    with pq.ParquetFile(file.path, read_dictionary=[column.path for column in shape.schema]) as opened:
        cells = opened.read(use_threads=False)
    while any(pa.types.is_struct(field.type) for field in cells.schema):
        cells = cells.flatten()
    names = tuple(name.strip() for name in cells.column_names)
    durations = {j: field.type.unit for j, field in enumerate(cells.schema) if pa.types.is_duration(field.type)}
    columns = tuple(own.cast(pa.int64()) if j in durations else own for j, own in enumerate(cells.columns))
    return Table(file.path, names, columns, lambda row: f"row {row + 1}", units=stated_units(names) | durations)


FORMAT = Format("Parquet", _read)
