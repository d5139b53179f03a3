"""Results as text, as HTML, as a data frame and as plain data."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np

_WIDTH = 80


def plain(value: Any) -> Any:
    """The value in the types that JSON has. NaN and infinity become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = (value.astype(str) if value.dtype.kind in "Mm" else value).tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def format_value(value: object) -> str:
    """One line of text. A number gets five digits, and NaN is left blank."""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return f"{value:.1f}" if 1e4 <= abs(float(value)) < 1e9 else f"{value + 0.0:.5g}"
    text = str(value)
    return text if text.isprintable() else repr(text)[1:-1]


@dataclass(frozen=True)
class Table:
    """Columns of equal length, with an optional label for each row."""

    columns: Mapping[str, Any]
    index: Sequence[Any] = ()
    index_title: str = ""

    def to_frame(self) -> Any:
        """The table as a pandas frame."""
        import pandas

        index = pandas.Index(self.index) if len(self.index) else None
        if index is not None and index.nlevels == 1:
            index.name = self.index_title or None
        return pandas.DataFrame(dict(self.columns), index=index)

    def to_dict(self) -> dict[str, Any]:
        """A list for each column, ready for JSON."""
        labels = {self.index_title or "name": list(self.index)} if len(self.index) else {}
        return dict(plain({**labels, **self.columns}))

    def _cells(self) -> list[list[str]]:
        """The header and then each row. The first cell of each is its label, or empty."""
        body = [list(map(format_value, values)) for values in self.columns.values()]
        labels = list(map(format_value, self.index)) or [""] * len(body[0])
        header = map(format_value, [self.index_title, *self.columns])
        return [list(header), *map(list, zip(labels, *body, strict=True))]

    def to_text(self) -> str:
        rows = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        lines.insert(1, "-" * len(lines[0]))
        return "\n".join(map(str.rstrip, lines))

    def to_html(self) -> str:
        header, *rows = self._cells()
        body = "".join(f"<tr>{_html('th', row[:1])}{_html('td', row[1:])}</tr>" for row in rows)
        return f"<table><thead><tr>{_html('th', header)}</tr></thead><tbody>{body}</tbody></table>"


def stack_frames(tables: Sequence[Table], keys: Sequence[str] | None) -> Any:
    """One pandas frame of all the tables, with an outer index of ``keys`` if there are any."""
    import pandas

    frames = [table.to_frame() for table in tables]
    return frames[0] if keys is None else pandas.concat(frames, keys=keys)


def _html(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


@dataclass(frozen=True)
class Page:
    """A title, some labelled figures, a table and notes."""

    title: str
    facts: Mapping[str, object] = field(default_factory=dict)
    table: Table | None = None
    notes: Sequence[str] = ()

    def _fact_rows(self) -> list[tuple[str, ...]]:
        """The figures in two columns, each of a label and a value."""
        facts = [(format_value(label), format_value(value)) for label, value in self.facts.items()]
        half = (len(facts) + 1) // 2
        return [a + b for a, b in zip(facts[:half], [*facts[half:], ("", "")], strict=False)]

    def to_text(self) -> str:
        rows = self._fact_rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        facts = [
            f"{a:<{widths[0]}}  {b:>{widths[1]}}     {c:<{widths[2]}}  {d:>{widths[3]}}".rstrip()
            for a, b, c, d in rows
        ]
        notes = [textwrap.fill(format_value(note), _WIDTH) for note in self.notes]
        table = self.table.to_text() if self.table else ""
        parts = [format_value(self.title), "\n".join(facts), table, "\n".join(notes)]
        return "\n\n".join(filter(None, parts))

    def to_html(self) -> str:
        facts = "".join(
            f"<tr>{_html('th', [a])}{_html('td', [b])}{_html('th', [c])}{_html('td', [d])}</tr>"
            for a, b, c, d in self._fact_rows()
        )
        parts = [
            _html("h4", [self.title]),
            facts and f"<table><tbody>{facts}</tbody></table>",
            self.table.to_html() if self.table else "",
            _html("p", self.notes),
        ]
        # These classes keep a notebook from reading a name with dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Printable:
    """Prints in a terminal and in a notebook. A subclass supplies `_pages`."""

    def _pages(self) -> list[Page]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n\n".join(page.to_text() for page in self._pages())

    def _repr_html_(self) -> str:
        return "\n".join(page.to_html() for page in self._pages())
