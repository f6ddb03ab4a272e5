"""Reads a converted recording with only PyArrow, PyAV and Pillow, and checks it with NumPy."""

import io
import json
from functools import cache

import av
import numpy as np
import pyarrow.parquet as pq
from PIL import Image

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}


class Converted:
    def __init__(self, root):
        self.root = root
        self.info = json.loads((root / "meta/info.json").read_text())
        self.stats = json.loads((root / "meta/stats.json").read_text())
        self.lines = pq.read_table(root / "meta/episodes").to_pylist()
        self.rows = pq.read_table(root / "data")
        self.tasks = pq.read_table(root / "meta/tasks.parquet").to_pydict()["task"]
        self._decoded = cache(self._decoded)

    def numbers(self, name):
        column = self.rows[name].combine_chunks()
        flat = column.flatten() if column.type.num_fields else column
        return flat.to_numpy(zero_copy_only=False).reshape(len(self.rows), -1)

    def frames(self, camera):
        key = f"observation.images.{camera}"
        if self.info["features"][key]["dtype"] == "image":
            files = (io.BytesIO(one["bytes"]) for one in self.rows[key].to_pylist())
            return np.stack([np.asarray(Image.open(file)) for file in files])
        found, times = [], self.numbers("timestamp")[:, 0]
        for line in self.lines:
            place = {name: line[f"videos/{key}/{name}"] for name in ("chunk_index", "file_index")}
            shown, pictures = self._decoded(self.info["video_path"].format(video_key=key, **place))
            for seconds in times[line["dataset_from_index"] : line["dataset_to_index"]].tolist():
                gaps = np.abs(shown - line[f"videos/{key}/from_timestamp"] - seconds)
                assert gaps.min() < 1e-4
                found.append(pictures[gaps.argmin()])
        return np.stack(found)

    def _decoded(self, name):
        with av.open(str(self.root / name)) as container:
            frames = list(container.decode(video=0))
        return np.array([one.time for one in frames]), [
            one.to_ndarray(format="rgb24") for one in frames
        ]

    def assert_holds(self, episodes, most_error=3):
        """`episodes` are those of `robot_recordings`."""
        lengths = [len(one.action) for one in episodes]
        ends = np.cumsum(lengths).tolist()
        bounds = [(line["dataset_from_index"], line["dataset_to_index"]) for line in self.lines]
        assert bounds == list(zip([0, *ends[:-1]], ends, strict=True))
        assert self.numbers("index")[:, 0].tolist() == list(range(ends[-1]))
        numbers = np.repeat(range(len(lengths)), lengths)
        assert np.array_equal(self.numbers("episode_index")[:, 0], numbers)
        for name, field in (("action", "action"), ("observation.state", "state")):
            if name in self.info["features"]:
                wanted = np.concatenate([getattr(one, field) for one in episodes])
                np.testing.assert_array_equal(self.numbers(name), wanted, strict=True)
                assert self.info["features"][name]["dtype"] == wanted.dtype.name
        for camera in episodes[0].frames:
            wanted = np.concatenate([one.frames[camera] for one in episodes])
            errors = np.abs(self.frames(camera).astype(int) - wanted).mean(axis=(1, 2, 3))
            assert errors.max() <= most_error

    def assert_statistics(self, originals=None):
        """For episodes of up to 100 small frames, where a camera's are of every pixel.

        `originals` gives a camera's frames, if its statistics are not those of the stored ones.
        """
        frames = originals or self.frames
        assert self.stats.keys() == self.info["features"].keys()
        for name, whole in self.stats.items():
            is_camera = name.startswith("observation.images.")
            values = frames(name.split(".", 2)[2]) / 255 if is_camera else self.numbers(name)
            assert_statistics_of(values, whole)
            for line in self.lines:
                own = {key: line[f"stats/{name}/{key}"] for key in whole}
                rows = slice(line["dataset_from_index"], line["dataset_to_index"])
                assert_statistics_of(values[rows], own)


def assert_statistics_of(values, stated):
    """Of [N, columns] or of pictures, whose quantiles are levels that occur."""
    is_camera, flat = values.ndim == 4, values.reshape(-1, values.shape[-1]).astype(float)
    method = "inverted_cdf" if is_camera else "linear"
    wanted = {
        name: getattr(np, f"nan{name}")(flat, axis=0) for name in ("min", "max", "mean", "std")
    }
    wanted |= {
        name: np.nanquantile(flat, q, axis=0, method=method) for name, q in QUANTILES.items()
    }
    assert (stated.keys() - wanted.keys(), list(stated["count"])) == ({"count"}, [len(values)])
    for name, one in wanted.items():
        expected = one.reshape(-1, 1, 1) if is_camera else one
        assert np.shape(stated[name]) == expected.shape
        np.testing.assert_allclose(stated[name], expected, rtol=1e-9, atol=1e-9, err_msg=name)
