"""A table that renders in terminals, notebooks and reports."""

from dataclasses import dataclass
from html import escape
from typing import Any

from wenlei.utils.terminal import sanitise_text


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    title: str = ""
    text_column_count: int = 1  # Left-aligned. The remaining columns are right-aligned.
    footer_row_count: int = 0  # Trailing summary rows, which sorting leaves in place.
    weak_rows: frozenset[int] = frozenset()

    def __rich__(self) -> Any:
        from rich import box, table, text

        def to_plain_text(cell: str) -> text.Text:
            return text.Text(sanitise_text(str(cell)))

        rich_table = table.Table(
            title=to_plain_text(self.title) or None, title_justify="left", box=box.SIMPLE_HEAD
        )
        rich_table.min_width = to_plain_text(self.title).cell_len  # Prevents wrapping the title.
        for index, name in enumerate(self.header):
            rich_table.add_column(
                to_plain_text(name),
                justify="left" if index < self.text_column_count else "right",
                overflow="fold",
            )
        for row in self.rows:
            rich_table.add_row(*map(to_plain_text, row))
        return rich_table

    def _repr_html_(self) -> str:
        def render_row(tag: str, cells: list[str]) -> str:
            alignments = (
                "left" if index < self.text_column_count else "right" for index in range(len(cells))
            )
            elements = (
                f'<{tag} style="text-align:{alignment}">{escape(str(cell))}</{tag}>'
                for alignment, cell in zip(alignments, cells, strict=True)
            )
            return f"<tr>{''.join(elements)}</tr>"

        caption = f"<caption>{escape(str(self.title))}</caption>" if self.title else ""
        body = "".join(render_row("td", row) for row in self.rows)
        return f"<table>{caption}<thead>{render_row('th', self.header)}</thead><tbody>{body}</tbody></table>"
