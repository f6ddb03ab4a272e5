"""Transcoding a LeRobot dataset. Frames keep their files and times; image cameras become video."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...base.errors import FramegaugeError
from ...base.paths import refuse_lfs_pointer
from ...base.steps import Record
from ...base.tree import names_in
from ...sources.corrections import corrections
from ...sources.lerobot.dataset import Dataset
from ...sources.lerobot.layout import INFO, Camera, Layout
from ...sources.lerobot.recording import can_hold, padding_refusal
from ...sources.lerobot.rows import Span, times_of
from ...sources.lerobot.source import LeRobotSource
from ...sources.lerobot.videos import TOLERANCE_SECONDS
from ...sources.source import SourceSpec
from ...video.depth import CODES
from ...video.encoding import Encoding
from ...video.size_notes import size_notes
from ..runner.items import Item
from .clip import Correction, correction
from .lerobot_clips import corrected_clip, image_clip, video_clip
from .lerobot_info import converted_layout, write_info
from .plan import Plan
from .statistics import BY_EPISODE, WHOLE, Statistics, unit_of

_MOST_FILLER_SECONDS = 3600  # in one episode's video, where rows were dropped


def plan_lerobot(
    plan: Plan, spec: SourceSpec, named: Sequence[str], own: Mapping[str, Encoding]
) -> None:
    dataset = Dataset(root := Path(spec.location))
    dataset.look_for_cameras()
    old, episodes = dataset.layout, list(dataset.filled_episodes())
    spans = {episode: dataset.spans(episode) for episode in episodes}
    plan.episodes = len(episodes)
    plan.notes += dataset.notes(list(dataset.lengths))
    there = [old.cameras[key] for key, one in dataset.contents.cameras.items() if not one.is_absent]
    plan.cameras = _encodings(plan, dataset, there, named, own)
    sizes = _sizes(dataset, plan.cameras)
    correct = {
        key: correction(None if old.cameras[key].depth else spec.colours, spec.turn)
        for key in sizes
    }
    if (words := corrections(spec.colours, spec.turn)) and len(sizes) < len(there):
        plan.notes.append(f"Only the cameras that are encoded are corrected: {', '.join(words)}.")
    told = (size_notes(size, plan.cameras[key].stored_wh(size)) for key, size in sizes.items())
    plan.notes += dict.fromkeys(chain.from_iterable(told))
    new = converted_layout(old, sizes, plan.cameras)
    changed = [  # so that their statistics no longer hold
        key
        for key, size in sizes.items()
        if plan.cameras[key].stored_wh(size) != size or correct[key]
    ]
    imaged = [key for key in sizes if not old.cameras[key].is_video]
    slots = {one: _slots(plan, old, one, spans[one]) for one in episodes if imaged}
    for camera in map(old.cameras.__getitem__, sizes):
        if camera.is_video:
            _plan_videos(plan, dataset, camera, spans, camera.key in changed, correct[camera.key])
        else:
            _plan_images(plan, new, camera, spans, slots, correct[camera.key])
    handled = {INFO, *(item.name for item in plan.items)}
    if imaged:
        rewrites = {name: partial(_without, root / name, imaged) for name in dataset.rows.files}
        plan.items += [
            Item(name, make, [root / name], is_inline=True) for name, make in rewrites.items()
        ]
        handled |= rewrites.keys()
    if imaged or changed:
        _plan_meta(plan, new, imaged, changed)
        handled |= {item.name for item in plan.last}
    kept = [one for one in there if one.is_video and one.key not in sizes]
    needed = [
        *dataset.rows.files,
        *(old.video_file(one, episode) for one in kept for episode in episodes),
    ]
    names = names_in(root)
    linked = [name for name in names if (root / name).is_dir()]  # videos often lie on another disk
    names += [f"{link}/{name}" for link in linked for name in names_in(root / link)]
    present = [name for name in names if (root / name).is_file()]
    for name in dict.fromkeys([*needed, *present]):
        if name not in handled:
            plan.copy(name, old.file(name))
    plan.last.append(Item(INFO, partial(write_info, new.info), [root / INFO], is_inline=True))


def _encodings(
    plan: Plan,
    dataset: Dataset,
    there: list[Camera],
    named: Sequence[str],
    own: Mapping[str, Encoding],
) -> dict[str, Encoding]:
    """The main encoding is either for depth or for colour. A camera left without one is copied."""
    layout = dataset.layout
    asked = [layout.cameras[dataset.contents.camera(name)] for name in named] or there
    encodings = {
        camera.key: plan.encoding
        for camera in asked
        if named or bool(camera.depth) == _is_for_depth(plan.encoding)
    } | dict(own)
    for encoding in encodings.values() or [plan.encoding]:
        if not can_hold(encoding):
            raise FramegaugeError(
                f"A LeRobot dataset cannot hold {encoding.traits.label}. Choose h264, hevc, av1 "
                "or vp9."
            )
    rule = f"depth takes hevc in {CODES}, and colour anything else."
    for key, encoding in own.items():
        if bool(layout.cameras[dataset.contents.camera(key)].depth) != _is_for_depth(encoding):
            raise FramegaugeError(f"{encoding.label} does not suit {key}: {rule}")
    if not encodings or any(
        bool(layout.cameras[key].depth) != _is_for_depth(one) for key, one in encodings.items()
    ):
        raise FramegaugeError(
            f"{plan.encoding.label} does not suit the cameras of {layout.root}: {rule}"
        )
    others = {camera.key for camera in there} - encodings.keys()
    at_size = ", at its own size" if any(one.size for one in encodings.values()) else ""
    plan.notes += [f"{key} is copied as it is{at_size}." for key in sorted(others)]
    plan.notes += [
        f"{camera.key} is 8-bit colour, so its flag is_depth_map is cleared."
        for camera in map(layout.cameras.__getitem__, encodings)
        if camera.is_flagged and not camera.is_depth
    ]
    return encodings


def _is_for_depth(encoding: Encoding) -> bool:
    return (encoding.codec, encoding.pix_fmt) == ("hevc", CODES)


def _sizes(dataset: Dataset, encodings: dict[str, Encoding]) -> dict[str, tuple[int, int]]:
    sizes = {}
    for key, encoding in encodings.items():
        sizes[key] = size_wh = _size_of(dataset, dataset.layout.cameras[key])
        if refusal := padding_refusal(encoding, size_wh):
            raise FramegaugeError(f"{key} {refusal}")
    return sizes


def _size_of(dataset: Dataset, camera: Camera) -> tuple[int, int]:
    """From the first episode that can be read: the others fail by name when their turn comes."""
    errors = []
    for episode in islice(dataset.filled_episodes(), 10):
        spec = SourceSpec(location="", camera=camera.key, episode=episode, frames=1)
        try:
            with LeRobotSource(dataset.root, spec) as source:
                return source.width, source.height
        except FramegaugeError as error:
            errors.append(error)
    raise errors[0]


def _plan_meta(plan: Plan, new: Layout, imaged: list[str], changed: list[str]) -> None:
    """These files are written anew each time: the rows and the new videos decide them."""
    units = {key: unit_of(new.cameras[key], new.root) for key in changed}
    statistics = cache(lambda: Statistics(units, plan.written))
    numbers = {id(line): episode for episode, line in new.episodes.items()}
    lines = iter(new.listing)

    def write_table(source: Path, own: list[Record], path: Path) -> None:
        with pq.ParquetFile(source) as file:
            table = _with_places(file.read(), own, imaged)
        episodes = [numbers[id(line)] for line in own]
        pq.write_table(_with_statistics(table, episodes, statistics()), path)

    def write_statistics(source: Path, path: Path) -> None:
        statistics().write(source, path)

    for name, count in new.table_files.items():
        make = partial(write_table, new.root / name, [*islice(lines, count)])
        plan.last.append(Item(name, make, [new.root / name], is_inline=True))
    for name in (WHOLE, BY_EPISODE) if changed else ():
        if (source := new.root / name).is_file():
            refuse_lfs_pointer(source)
            plan.last.append(
                Item(name, partial(write_statistics, source), [source], is_inline=True)
            )


def _plan_videos(
    plan: Plan,
    dataset: Dataset,
    camera: Camera,
    spans: dict[int, list[Span]],
    is_changed: bool,
    correct: Correction | None,
) -> None:
    layout = dataset.layout
    for name, episodes in dataset.episodes_in(camera).items():
        rows = {one: (spans[one], layout.start(camera, one)) for one in episodes if one in spans}
        if (path := layout.inside(name)).exists() or rows:
            plan.encode(
                name,
                partial(
                    corrected_clip,
                    partial(video_clip, layout.root, name, camera, layout.fps, rows),
                    correct,
                ),
                [path],
                camera.key,
                repr(rows) if is_changed else "",  # they decide its statistics
            )


def _slots(plan: Plan, layout: Layout, episode: int, spans: list[Span]) -> np.ndarray:
    """Where each row's picture must lie in a video of its episode for LeRobot to find it."""
    fps = float(layout.fps)
    seconds = times_of(layout.root, spans, fps).seconds
    slots = np.rint(seconds * fps)
    is_far = slots.max() - len(slots) > _MOST_FILLER_SECONDS * fps
    if slots.min() < 0 or is_far or len(np.unique(slots)) < len(slots):
        raise FramegaugeError(
            f"{layout.root / spans[0].file} has timestamps in episode {episode} that repeat, or do "
            f"not count from its start at {fps:g} frames a second. LeRobot finds a video's frames "
            "by them, so these images cannot become video."
        )
    note = "Timestamps are no multiples of 1/fps: LeRobot will need a larger tolerance_s for video."
    if np.abs(slots / fps - seconds).max() > TOLERANCE_SECONDS and note not in plan.notes:
        plan.notes.append(note)
    return np.asarray(slots, int)


def _plan_images(
    plan: Plan,
    new: Layout,
    camera: Camera,
    spans: dict[int, list[Span]],
    slots: dict[int, np.ndarray],
    correct: Correction | None,
) -> None:
    """In v3.0, one video for each data file that `meta` names, with its episodes in order."""
    videos: dict[str, dict[int, tuple[list[Span], np.ndarray]]] = {}
    lengths: dict[str, int] = {}
    for episode, line in new.episodes.items():
        place = f"videos/{camera.key}"
        if new.is_shared:
            line |= {f"{place}/{key}": line[f"data/{key}"] for key in ("chunk_index", "file_index")}
        first = lengths.setdefault(name := new.video_file(camera, episode), 0)
        if episode in spans:
            videos.setdefault(name, {})[episode] = spans[episode], first + slots[episode]
            lengths[name] += int(slots[episode].max()) + 1
        line[f"{place}/from_timestamp"] = float(first / new.fps)
        line[f"{place}/to_timestamp"] = float(lengths[name] / new.fps)
    for name, parts in videos.items():
        new.inside(name)
        inputs = dict.fromkeys(new.root / span.file for some, _ in parts.values() for span in some)
        opener = partial(image_clip, new.root, camera, new.fps, parts)
        plan.encode(name, partial(corrected_clip, opener, correct), list(inputs), camera.key)


def _without(source: Path, columns: list[str], path: Path) -> None:
    """Row groups stay as they are, since LeRobot's tools expect an episode in each."""
    with pq.ParquetFile(source) as table:
        schema = table.schema_arrow
        kept = [name for name in schema.names if name not in columns]
        metadata = dict(schema.metadata or {})
        if described := metadata.get(b"huggingface"):
            features = json.loads(described).get("info", {}).get("features", {})
            left = {name: feature for name, feature in features.items() if name in kept}
            metadata[b"huggingface"] = json.dumps({"info": {"features": left}}).encode()
        with pq.ParquetWriter(path, pa.schema(map(schema.field, kept), metadata)) as writer:
            for group in range(table.num_row_groups):
                writer.write_table(table.read_row_group(group, kept))


def _with_places(table: pa.Table, lines: list[Record], cameras: list[str]) -> pa.Table:
    for key in cameras:
        for part in ("chunk_index", "file_index", "from_timestamp", "to_timestamp"):
            name = f"videos/{key}/{part}"
            table = table.drop_columns([name] if name in table.column_names else [])
            table = table.append_column(name, pa.array([line[name] for line in lines]))
    return table


def _with_statistics(table: pa.Table, episodes: list[int], statistics: Statistics) -> pa.Table:
    for number, column in enumerate(table.column_names):
        camera, _, name = column.removeprefix("stats/").rpartition("/")
        if column.startswith("stats/") and camera in statistics.units:
            stated = zip(episodes, table[column].to_pylist(), strict=True)
            values = pa.array([statistics.value(camera, one, name, old) for one, old in stated])
            table = table.set_column(number, column, values)
    return table
