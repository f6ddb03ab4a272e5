import pytest

from framegauge.core import FramegaugeError
from framegauge.core.base.tree import names_in, refuse_overlap, walk


@pytest.fixture
def root(tmp_path):
    for name in ("data/a/1.png", "data/.hidden/2.png", "data/Thumbs.db", "disk/3.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for name, target in {"far": "disk", "a/up": "data", "self": "data/self"}.items():
        (tmp_path / "data" / name).symlink_to(tmp_path / target)
    return tmp_path / "data"


def test_a_link_is_entered_or_else_listed_as_a_file(root):
    assert sorted(names_in(root)) == ["a/1.png", "a/up", "far", "self"]
    places = [root]
    found = {name: sorted(file.name for file in files) for name, files in walk(root, places)}
    assert found == {"": ["self"], "a": ["1.png", "up"], "far": ["3.png"]}
    assert places == [root, root.with_name("disk")]


def test_two_links_to_one_place_are_both_entered_but_no_circle(root):
    (root / "again").symlink_to(root / "far")
    (root / "far/back").symlink_to(root / "a")
    (root / "a/away").symlink_to(root / "far")
    images = [name for name in sorted(names_in(root, [])) if name.endswith("3.png")]
    assert images == ["a/away/3.png", "again/3.png", "far/3.png"]


def test_a_link_to_itself_is_named(root):
    for use in (names_in, lambda path: refuse_overlap(path / "new", [root / "a"])):
        with pytest.raises(FramegaugeError, match=r"data/self.* points to itself"):
            use(root / "self")
    assert refuse_overlap(root.with_name("out"), [root / "self"]) is None


@pytest.mark.parametrize(
    ("out", "names", "is_refused"),
    [
        ("data/a", None, True),
        ("data/a/new", (), True),
        ("data/a/up/a/new", (), True),
        ("data", None, True),  # a job replaces whatever its folder holds
        ("data", ["b"], False),
        ("data", ["a"], True),
        ("data/ab", None, False),
    ],
)
def test_nothing_is_written_into_a_source(root, out, names, is_refused):
    arguments = root.parent / out, [root / "a"], names
    if is_refused:
        with pytest.raises(FramegaugeError, match="overlaps the source"):
            refuse_overlap(*arguments)
    else:
        assert refuse_overlap(*arguments) is None
