"""The tables that `memtally export` writes as typed rows of JSON."""

from __future__ import annotations

import io
import json
from typing import Any, Dict, List, Mapping


class Table(Dict[str, List[Any]]):
    """A dict of columns, which `pandas.DataFrame` and `pyarrow.table` both take as it is."""

    def __init__(self, types: Mapping[str, str]) -> None:
        super().__init__({name: [] for name in types})
        self.types = dict(types)

    def rows(self) -> list[dict[str, Any]]:
        return [dict(zip(self, row)) for row in zip(*self.values())]

    def to_arrow(self) -> Any:
        """Returns a `pyarrow.Table`, whose columns have their types even where they are empty."""
        import pyarrow

        types = {"integer": pyarrow.int64(), "real": pyarrow.float64(), "text": pyarrow.string(),
                 "boolean": pyarrow.bool_(), "timestamp": pyarrow.timestamp("us", "UTC")}
        return pyarrow.table({name: pyarrow.array(column, types[self.types[name]]) for name, column in self.items()})

    def to_pandas(self) -> Any:
        """Returns a `pandas.DataFrame`, whose integers stay exact in a column that has missing values."""
        import pandas

        types = {"integer": "Int64", "real": "Float64", "text": "string", "boolean": "boolean", "timestamp": "Int64"}
        return pandas.DataFrame({name: pandas.array(column, types[self.types[name]]) for name, column in self.items()})

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<memtally.Table with {len(next(iter(self.values()))):,} rows of {', '.join(self)}>"


def read_tables(exported: bytes) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for line in io.BytesIO(exported):
        value = json.loads(line)
        if isinstance(value, dict):
            columns = list(tables.setdefault(value["table"], Table(value["columns"])).values())
            continue
        for column, cell in zip(columns, value):
            # A million blocks have only a few hundred texts between them, and neighbours often share theirs.
            column.append(column[-1] if isinstance(cell, str) and column and column[-1] == cell else cell)
    return tables
