"""One HTML file that needs nothing else: live charts, the worst frames and every row."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from string import Template

from plotly.offline import get_plotlyjs

from ..charts import loaders
from ..charts.drawing import draw_bars
from ..studies.columns import ok_rows
from ..studies.loaders.verdict import winner
from .report_parts import charts, each
from .report_precision import precision_sections
from .report_sweep import sweep_sections
from .results import Results
from .results_loaders import LoaderResults
from .results_precision import PrecisionResults
from .results_sweep import SweepResults
from .summary import provenance


def html_report(results: Results) -> str:
    sections: Iterable[str] = []
    if isinstance(results, SweepResults):
        sections = sweep_sections(results)
    elif isinstance(results, PrecisionResults):
        sections = precision_sections(results)
    elif isinstance(results, LoaderResults) and (best := winner(results.rows)):
        rows = ok_rows(results.rows)
        sections = [charts(map(draw_bars, (loaders.speeds(rows), loaders.stages(rows, best))))]
    table = results.summary_table()
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return Template(template).substitute(
        title=escape(results.run.title),
        plotly=get_plotlyjs(),
        verdict=each("p", [*results.verdict, *filter(None, [results.problem])]),
        command=each("pre", filter(None, [results.command])),
        warnings=each("li", results.warnings),
        sources="".join(sections),
        text_columns=table.text_columns,
        header=each("th", table.header),
        rows="".join(f"<tr>{each('td', line)}</tr>" for line in table.lines),
        measures=each("li", (f"{one.title}: {one.help}" for one in results.measures.values())),
        provenance=each("li", provenance(results.run)),
    )
