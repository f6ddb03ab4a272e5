import csv
import html
import json
import shutil
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from framegauge.core import FramegaugeError, sweep
from framegauge.core.kinds import results_of
from framegauge.core.reports.exports import export_to, exported
from framegauge.core.reports.results import differences

from reports import table_in

NAME = "=1+1|<img src=x onerror=alert(1)> __a__ ![](b)"


@pytest.fixture
def results(folder):
    source = folder.rename(folder.with_name(NAME))
    return results_of(sweep(source, codec="h264,av1", pix_fmt="yuv444p", crf="20,30").attrs["run"])


def test_names_stay_text_in_every_format(cli, results, tmp_path):
    def export(name):
        cli("runs", "export", results.run.id, "--out", tmp_path / name)
        return (tmp_path / name).read_text(encoding="utf-8")

    rows = list(csv.DictReader(export("a.CSV").splitlines()))
    assert [row["source"] for row in rows] == [f"'{NAME}"] * 4
    assert float(rows[0]["psnr"]) == results.rows[0]["psnr"]
    assert json.loads(export("a.json"))["rows"] == results.plain_rows
    rendered = MarkdownIt("commonmark").enable("table").render(export("a.md"))
    assert rendered.count("<tr>") == 5
    assert "=1+1|&lt;img" in rendered
    assert "<img" not in rendered
    assert "<strong>" not in rendered
    report = export("a.html")
    assert "<img src=x" not in report
    assert "&lt;img src=x" in report


def test_a_report_of_a_run_whose_files_are_gone_still_has_its_numbers(results):
    shutil.rmtree(results.run.folder)
    report = exported(results, ".html").decode()
    assert "are gone" in report
    assert f"{results.rows[0]['psnr']:.2f}" in table_in(report.encode(), ".html")[0]


def test_bad_destinations(results, tmp_path):
    for path, cause in (
        (tmp_path / "a.xlsx", "must end in"),
        (tmp_path / NAME / "a.csv", "overlaps the source"),
    ):
        with pytest.raises(FramegaugeError, match=cause):
            export_to(results, path)
        assert not path.exists()


def test_overlays_warn_of_another_machine_or_other_data(results):
    run, summary = results.run, results.run.summary
    elsewhere = replace(run, summary=summary | {"machine": summary["machine"] | {"cores": 999}})
    other_data = replace(run, summary=summary | {"sources": {NAME: {"fingerprint": "x"}}})
    elsewhere, other_data = (replace(results, run=one) for one in (elsewhere, other_data))
    assert differences(results, results) == []
    assert ["different machines" in text for text in differences(results, elsewhere)] == [True]
    assert ["different frames" in text for text in differences(results, other_data)] == [True]


def test_a_report_opens_with_the_answer_and_explains_only_its_own_measures(results):
    body = html.unescape(exported(results, ".html").decode().rpartition("</head>")[2])
    assert body.index(results.headline.advice) < body.index(results.verdict[0])
    glossary = body.partition("<h2>Measures</h2>")[2].partition("</ul>")[0].lower()
    assert ("psnr" in glossary, "depth rmse" in glossary, "agreement" in glossary) == (
        *(True, False, False),
    )
    assert results.scripts.command in body


@pytest.mark.parametrize(
    "name",
    ["my clip_1.mp4", "/data/my clip.mp4", "__a__ *b* [c](d) `e` \\* &amp; <i> #", "1. a", "- b"],
)
def test_markdown_sets_a_name_in_one_font(results, name):
    named = replace(results, spec=results.spec.model_copy(update={"warnings": (name,)}))
    rendered = MarkdownIt("commonmark").render(exported(named, ".md").decode())
    assert f"<li>{html.escape(name)}</li>" in rendered


def test_an_export_replaces_an_earlier_one(cli, results, tmp_path):
    (out := tmp_path / "a.json").write_text("earlier")
    cli("runs", "export", results.run.id, "--out", out)
    assert json.loads(out.read_text())["headline"]["advice"] == results.headline.advice
