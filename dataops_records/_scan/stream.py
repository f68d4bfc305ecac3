"""What `scan` returns."""

from dataclasses import dataclass, replace

from dataops_records import _native
from dataops_records._load.arguments import Reading
from dataops_records._load.plan import Plan
from dataops_records._load.process import prepare_process
from dataops_records._scan.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """Records as a table, for any library that takes Arrow's streams.

    Each stream reads the records anew. It can be pickled.
    """

    _plan: Plan
    _reading: Reading
    _table: Table
    _batches: tuple[int, int] | None = None  # A range of the plan's batches, if not all of them.

    @property
    def column_names(self) -> list[str]:
        return list(self._table.names)

    def __arrow_c_schema__(self) -> object:
        return self._table.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Arrow's protocol lets it pass over `requested_schema`, and the consumer then casts."""
        prepare_process(self._plan, self._reading)
        batches = self._batches or (0, self._plan.steps_per_epoch)
        return _native.TableParser(self._table).stream(self._plan.core, [batches], self._reading)

    def __repr__(self) -> str:
        return f"Scan({self._plan.num_records} records, columns={self.column_names})"

    def _part(self, batch_size: int, begin: int, end: int) -> "Scan":
        return replace(
            self, _plan=replace(self._plan, batch_size=batch_size), _batches=(begin, end)
        )
