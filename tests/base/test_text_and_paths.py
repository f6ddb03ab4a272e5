import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from framegauge.core import FramegaugeError
from framegauge.core.base.atomic import publishing
from framegauge.core.base.paths import in_natural_order
from framegauge.core.base.tables import read_text
from framegauge.core.base.text import human_bytes, markdown_text, spreadsheet_text


@pytest.mark.parametrize(
    "ordered",
    [
        [],
        ["frame2.png", "Frame10.png"],
        ["a.png", "a1.png", "b.png"],
        ["ep2/9.png", "ep2/10.png", "ep10/1.png"],
        ["17.25.png", "17.5.png", "18.033.png"],
        ["v1.1.png", "v1.2.png", "v1.10.png"],
        ["shot1.98.png", "shot1.99.png", "shot1.101.png"],
        ["take1.5.png", "take1.10.png", "take2.5.png"],
    ],
)
def test_natural_order(ordered):
    assert in_natural_order(ordered[::-1]) == ordered


@given(st.text("ab1 ._*`[]()!<>#:/\\&;|~$-+", min_size=1).filter(str.strip))
def test_markdown_keeps_any_text_as_text(text):
    blocks = MarkdownIt("commonmark").enable("strikethrough").parse(markdown_text(text))
    assert [block.type for block in blocks] == ["paragraph_open", "inline", "paragraph_close"]
    assert {token.type for token in blocks[1].children} <= {"text", "code_inline"}
    assert "".join(token.content for token in blocks[1].children).split() == text.split()


def test_plain_words_stay_plain():
    assert markdown_text("H.264 is 2.5× smaller (a_b.mp4).") == "H.264 is 2.5× smaller (`a_b.mp4`)."


@pytest.mark.parametrize(("text", "cell"), [("=1+1", "'=1+1"), (" @a", "' @a"), ("a=b", "a=b")])
def test_spreadsheet_text(text, cell):
    assert spreadsheet_text(text) == cell


@pytest.mark.parametrize(("count", "text"), [(0, "0 B"), (999_999, "1 MB"), (12_345, "12.3 kB")])
def test_human_bytes(count, text):
    assert human_bytes(count) == text


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), publishing(tmp_path / "a") as draft:  # noqa: PT012
        draft.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "\n", "€", "ñ;0.35\nZoë;3\n", '<?xml encoding="koi8-r"?>é'])
def test_text_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (path := tmp_path / "a.csv").write_text(text, encoding, newline="\r\n")
    assert read_text(path) == text


@pytest.mark.parametrize(
    "data", [b"a,\x81\x8d", b"a\0b\0", "ab".encode("utf-16")[:-1], b"PK\3\4\0"]
)
def test_what_is_no_text_is_refused(tmp_path, data):
    (path := tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(FramegaugeError, match=r"a\.csv is not a text file"):
        read_text(path)
