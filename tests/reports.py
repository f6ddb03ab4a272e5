"""Reads exports back. Nearly any word or number is somewhere in the plotly.js of a report."""

import csv
import html
import json
import re

from markdown_it import MarkdownIt


def table_in(content, suffix):
    """The cells of each row as text, without the header."""
    text = content.decode()
    if suffix == ".csv":
        return list(csv.reader(text.splitlines()))[1:]
    if suffix == ".json":
        return [list(map(str, row.values())) for row in json.loads(text)["rows"]]
    page = MarkdownIt("commonmark").enable("table").render(text) if suffix == ".md" else _body(text)
    rows = page.partition("<tbody>")[2].partition("</tbody>")[0].split("</tr>")[:-1]
    return [list(map(_plain, re.findall("<td.*?>(.*?)</td>", row, re.DOTALL))) for row in rows]


def traces_in(report):
    """What the charts of an HTML report draw."""
    plots = re.split(r'Plotly\.newPlot\(\s*"[^"]+",\s*', _body(report.decode()))[1:]
    return [trace for plot in plots for trace in json.JSONDecoder().raw_decode(plot)[0]]


def _body(page):
    return page.rpartition("</head>")[2]


def _plain(markup):
    return html.unescape(re.sub("<.*?>", "", markup))
