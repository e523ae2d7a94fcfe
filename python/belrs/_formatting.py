"""Tables of strings as text and as HTML."""

from collections.abc import Sequence
from html import escape


def format_text_table(header: Sequence[str], rows: Sequence[Sequence[str]], n_left: int = 1) -> str:
    """The first `n_left` columns are aligned left, and the others right."""
    lines = [list(map(escape_unprintable, row)) for row in [header, *rows]]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    formats = [f"{'<' if index < n_left else '>'}{width}" for index, width in enumerate(widths)]
    return "\n".join(
        "  ".join(map(format, cells, formats, strict=True)).rstrip() for cells in lines
    )


def format_html_rows(tag: str, rows: Sequence[Sequence[str]]) -> str:
    """A `<tr>` for each row, whose escaped cells are in `tag` elements."""
    return "".join(
        "<tr>" + "".join(f"<{tag}>{escape_html(cell)}</{tag}>" for cell in cells) + "</tr>"
        for cells in rows
    )


def escape_html(text: str) -> str:
    return escape(escape_unprintable(text))


def escape_unprintable(text: str) -> str:
    """Control characters would alter a terminal, and lone surrogates cannot be encoded."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
