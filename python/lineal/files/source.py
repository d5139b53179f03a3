"""What tables in memory and files have in common: named columns, read in batches."""

import difflib
from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeAlias

from lineal import _core

#: A NumPy array of numbers, with NaN for a missing one, or a ``pandas.Categorical`` of anything
#: else. The latter is ``ordered`` if the data itself declares the order of its categories.
Column: TypeAlias = Any

#: Some neighbouring rows of some columns.
Columns: TypeAlias = dict[str, Column]


class Source:
    """Rows that can be read more than once.

    Attributes:
        name: What errors call it.
        names: Its columns.
        table: The table, if it is one in memory.
        is_text: Whether it is a text file, which a person may have typed.
        expected_rows: About how many rows there are, if that is known.
    """

    name: str
    names: Sequence[str]
    table: Any = None
    is_text = False
    expected_rows: int | None = None

    def batches(self, names: Sequence[str], labels: Collection[str] = ()) -> Iterator[Columns]:
        """The rows of these columns, in order. Those in ``labels`` may hold any mix of values."""
        raise NotImplementedError

    def locate(self, row: int) -> str:
        """Where a person would look for this row, counted from 0 over all batches."""
        raise NotImplementedError

    def require(self, names: Collection[str]) -> None:
        """Refuse names that belong to no column, or to several."""
        known = set(self.names)
        for name in names:
            if name not in known:
                raise ValueError(f"{self.name} has no column {name!r}; {self._suggest(name)}")
            if len(known) < len(self.names) and self.names.count(name) > 1:
                raise ValueError(f"{self.name} has several columns named {name!r}; rename them")

    def find(self, names: Collection[str]) -> None:
        """Like `require`, but a header that a person typed may have them in another letter case."""
        self.require(names)

    def require_memory(self, size: float, rows_read: int, purpose: str) -> None:
        """Refuse a job that holds this many bytes so far, if they will not fit after all rows."""
        purpose = purpose.encode(errors="backslashreplace").decode()  # A path may not be text.
        _core.require_memory(size * max((self.expected_rows or 0) / rows_read, 1), purpose)

    def _suggest(self, name: str) -> str:
        by_lower_case = {known.lower(): known for known in self.names}
        if nearest := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
            return f"did you mean {by_lower_case[nearest[0]]!r}?"
        more = ", ..." if len(self.names) > 12 else ""
        return f"it has {', '.join(map(repr, self.names[:12]))}{more}"


def count_rows(columns: Columns) -> int:
    return len(next(iter(columns.values())))
