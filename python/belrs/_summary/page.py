"""Sections as text, and as HTML that needs no other file and takes the colors of its host."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from .._formatting import escape_html, escape_unprintable, format_html_rows, format_text_table

_TEXT_WIDTH = 100
_STYLE = """
.belrs-summary {font: 14px/1.45 system-ui, sans-serif; max-width: 920px; --accent: #3d8bd4}
.belrs-summary h2 {font-size: 1.45em; margin: 0}
.belrs-summary h3 {font-size: 1.05em; margin: 1.3em 0 0.35em}
.belrs-summary p {margin: 0.3em 0; overflow-wrap: anywhere}
.belrs-summary .sections {display: grid; column-gap: 2.5em;
  grid-template-columns: repeat(auto-fit, minmax(min(380px, 100%), 1fr))}
.belrs-summary section.wide {grid-column: 1 / -1}
.belrs-summary section:has(svg) {grid-row: span 2}
.belrs-summary table {border-collapse: collapse; width: 100%; margin: 0; table-layout: auto;
  color: inherit; font: inherit}
.belrs-summary table tr {background: none !important}
.belrs-summary table :is(th, td) {padding: 0.25em 0.6em; text-align: right;
  border-bottom: 1px solid #8884; font-variant-numeric: tabular-nums}
.belrs-summary table :is(th, td):first-child, .belrs-summary .left-2 :is(th, td):nth-child(2) {
  text-align: left; overflow-wrap: anywhere}
.belrs-summary .bar {width: 22%}
.belrs-summary .bar div {height: 0.75em; border-radius: 2px; background: var(--accent);
  print-color-adjust: exact}
.belrs-summary .alert {border-left: 4px solid #e09112; background: #e0911222; padding: 0.4em 0.7em}
.belrs-summary svg {max-width: 100%; height: auto}
"""


class Section(NamedTuple):
    """Paragraphs, and then a table or a figure. All but `svg` is plain text."""

    title: str
    paragraphs: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    #: The number of the table's columns, 1 or 2, that are text.
    n_left: int = 1
    #: The length of each row's bar, from 0 to 1.
    bars: Sequence[float] = ()
    #: Replaces the table in HTML.
    svg: str | None = None
    is_alert: bool = False
    is_wide: bool = False

    def format_text(self) -> str:
        lines = [self.title, "-" * len(self.title)]
        lines += [textwrap.fill(escape_unprintable(each), _TEXT_WIDTH) for each in self.paragraphs]
        if self.rows:
            lines.append(format_text_table(self.header, self.rows, self.n_left))
        return "\n".join(lines)

    def format_html(self) -> str:
        start = '<p class="alert">' if self.is_alert else "<p>"
        return "".join(
            [
                '<section class="wide">' if self.is_wide else "<section>",
                f"<h3>{escape_html(self.title)}</h3>",
                *(f"{start}{escape_html(each)}</p>" for each in self.paragraphs),
                self.svg or (self._format_table() if self.rows else ""),
                "</section>",
            ]
        )

    def _format_table(self) -> str:
        header, rows = format_html_rows("th", [self.header]), []
        for index, cells in enumerate(self.rows):
            row = format_html_rows("td", [cells])
            if self.bars:
                bar = f'<td class="bar"><div style="width: {self.bars[index]:.1%}"></div></td>'
                row = row.replace("</tr>", f"{bar}</tr>")
            rows.append(row)
        if self.bars:
            header = header.replace("</tr>", "<th></th></tr>")
        content = f"<thead>{header}</thead><tbody>{''.join(rows)}</tbody>"
        return f'<table class="left-{self.n_left}">{content}</table>'


def format_fragment(title: str, subtitle: str, sections: list[Section]) -> str:
    """ASCII only, so that the page is right in a file of any encoding."""
    # Without the "ignore" classes, a notebook typesets whatever lies between two dollar signs.
    fragment = (
        f'<div class="belrs-summary tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>'
        f"<h2>{escape_html(title)}</h2><p>{escape_html(subtitle)}</p>"
        f'<div class="sections">{"".join(each.format_html() for each in sections)}</div></div>'
    )
    return fragment.encode("ascii", "xmlcharrefreplace").decode()


def format_page(title: str, fragment: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width"><meta name="color-scheme" '
        f'content="light dark"><title>{escape_html(title)}</title></head>'
        f'<body style="margin: 24px">{fragment}</body></html>\n'
    )
