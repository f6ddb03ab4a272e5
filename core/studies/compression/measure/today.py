"""The setting in which a source is stored today, to see what that setting loses."""

import math
from pathlib import Path

import numpy as np

from ....base.errors import UnsupportedError
from ....sources.source import FALLBACK_FPS, Source
from ....video.codecs import CODECS
from ....video.encode.encoder import pixel_layout
from ....video.encoding import Encoding
from ....video.stored import open_encoding, stored_name, write_encoding

HARD_TO_SEE_DB = 40.0  # the limit where there is no such setting
_FRAMES = 120
_NEAR_ENOUGH = 0.05  # in size
_HALVINGS = 6  # of the size, from the top of a codec's CRFs to their foot


def setting_of(source: Source) -> Encoding | None:
    """Without a CRF. None unless it is a lossy video of a kind that we can write."""
    if source.depth_scale or not (pieces := source.in_videos([0])):
        return None
    video = pieces[0][0]
    if not ((codec := CODECS.get(video.facts.codec)) and codec.crf_range):
        return None
    gop = int(np.diff([*video.keyframes, len(video)]).max())
    encoding = Encoding.of(codec.name, pix_fmt=video.facts.pix_fmt.replace("yuvj", "yuv"), gop=gop)
    try:
        pixel_layout(encoding)
    except UnsupportedError:
        return None
    return encoding


def at_todays_size(source: Source, setting: Encoding, folder: Path) -> Encoding:
    """With the CRF at which the first frames take the bytes that they take now.

    Files do not say their CRF, and the one that a dataset records may be another encoder's.
    """
    video = source.in_videos([0])[0][0]
    count = min(_FRAMES, len(video))
    wanted, crfs = sum(video.frame_bytes[:count]), setting.traits.crf_range
    gaps: dict[int, float] = {}
    crf = crfs[len(crfs) * 7 // 15]  # for AV1, LeRobot's default
    while crf not in gaps:
        encoding = setting.model_copy(update={"crf": crf})
        path, size_wh = folder / stored_name(encoding), (video.width, video.height)
        frames = map(video.__getitem__, range(count))
        write_encoding(frames, size_wh, video.fps or FALLBACK_FPS, encoding, path)
        with open_encoding(path) as written:
            gaps[crf] = math.log2(sum(written.frame_bytes) / wanted)
        if abs(gaps[crf]) > _NEAR_ENOUGH * math.log2(math.e):
            crf = min(max(crf + round(gaps[crf] * len(crfs) / _HALVINGS), crfs[0]), crfs[-1])
    return setting.model_copy(update={"crf": min(gaps, key=lambda one: abs(gaps[one]))})
