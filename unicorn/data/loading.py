"""What a folder stores, whether measured trials or a table's rows."""

from __future__ import annotations

from collections.abc import Sequence

from unicorn.data.dataset import Dataset
from unicorn.data.hosts import levelled
from unicorn.query.systems import TableSystem
from unicorn.store.schema import ROWS_FILE
from unicorn.store.store import Store
from unicorn.store.trial import Trial


def load_dataset(store: Store, trials: Sequence[Trial] | None = None) -> Dataset:
    """For a table, the dataset's query has the option values that were inferred. `trials` were read before."""
    query = store.query()
    if not isinstance(query.system, TableSystem):
        return Dataset.empty(query).extended(levelled(query, store.current_trials() if trials is None else trials))
    from unicorn.data.tables.stored import from_parquet  # a campaign has no need of Arrow

    return from_parquet(store.folder / ROWS_FILE, query)
