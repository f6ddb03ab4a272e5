"""Sends decoded frames to the viewer as raw RGB, with no rerun of the page; and previews.

The browser can ask only for what a page has offered, under a token that cannot be guessed.
"""

import hmac
import secrets
import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from framegauge.core import FramegaugeError, open_source
from framegauge.core.base.frames import FrameSequence
from framegauge.core.base.options import declared
from framegauge.core.base.steps import Record
from framegauge.core.sources.facts import SourceFacts
from framegauge.core.sources.opening import kind_of
from framegauge.core.sources.options import Interpretation
from framegauge.core.sources.previews import moving_preview, thumbnail
from framegauge.core.sources.source import SONAR_OPTIONS
from framegauge.core.video.resized_frames import ResizedFrames
from framegauge.core.video.stored import open_encoding

RESTARTED = "The dashboard was restarted. Reload the page."
_MOST_OFFERS = 4096
_SECRET = secrets.token_bytes(32)


class Offer(NamedTuple):
    path: Path
    is_source: bool  # else an encoding or baseline that a run wrote
    narrowing: tuple[tuple[str, Any], ...]  # of a source, as `open_source` takes it
    depth_range: tuple[int, ...]  # for depth maps, what their colours span
    changed_ns: int  # so that a replaced file is opened anew
    size_wh: tuple[int, int] | None  # at which a run has scored it


class Preview(NamedTuple):
    location: str
    narrowing: tuple[tuple[str, Any], ...]
    is_moving: bool
    version: object  # changes when another dataset takes the name


_offers: OrderedDict[str, Hashable] = OrderedDict()
_lock = threading.Lock()


def offer(
    path: Path,
    *,
    is_source: bool = False,
    depth_range: Sequence[int] = (),
    size_wh: tuple[int, int] | None = None,
    **narrowing: Any,
) -> str:
    """The address at which frame `start + n` of `path` is served as `{address}/{n}`."""
    try:
        changed_ns = kind_of(path).changed_ns(path) if is_source else path.stat().st_mtime_ns
    except (OSError, FramegaugeError) as error:
        raise FramegaugeError(f"{path} is gone, so its frames cannot be shown.") from error
    offered = Offer(
        path, is_source, tuple(narrowing.items()), tuple(depth_range), changed_ns, size_wh
    )
    return f"/api/frames/{token_for(offered)}"


def offer_preview(location: str, version: object, *, is_moving: bool, **narrowing: Any) -> str:
    """The address of a small picture. The dataset is opened only when the browser asks for it."""
    offered = Preview(location, tuple(narrowing.items()), is_moving, version)
    return f"/api/previews/{token_for(offered)}"


def token_for(offered: Hashable) -> str:
    token = hmac.new(_SECRET, repr(offered).encode(), "sha256").hexdigest()
    with _lock:
        _offers[token] = offered
        _offers.move_to_end(token)
        if len(_offers) > _MOST_OFFERS:
            _offers.popitem(last=False)
    return token


def offer_at(request: Request) -> Hashable:
    return _offers.get(request.path_params["token"])


def offer_source(facts: SourceFacts) -> str:
    """For the window that `Source.describe` gave these facts of."""
    keys = ("camera", "episode", "start", *declared(Interpretation), *SONAR_OPTIONS)
    narrowing: Record = {key: facts.get(key) for key in keys}
    return offer(Path(facts["path"]), is_source=True, **narrowing)


@lru_cache(maxsize=8)
def _opened(offered: Offer) -> FrameSequence:
    if offered.is_source:
        return open_source(offered.path, **dict(offered.narrowing))
    frames = open_encoding(offered.path)
    return ResizedFrames(frames, offered.size_wh) if offered.size_wh else frames


def close_all() -> None:
    """Windows cannot delete a file that is open."""
    _opened.cache_clear()


def _serve(request: Request) -> Response:
    if not isinstance(offered := offer_at(request), Offer):
        return PlainTextResponse(RESTARTED, 404)
    try:
        pixels = _opened(offered)[request.path_params["index"]]
    except FramegaugeError as error:
        return PlainTextResponse(str(error), 422)
    headers = {"X-Width": str(pixels.shape[1]), "Cache-Control": "no-store"}
    if offered.depth_range:  # the frame is uint16 values, which the browser colours
        headers["X-Depth"] = ",".join(map(str, offered.depth_range))
    # Naming an encoding keeps the server from spending longer on gzip than on decoding.
    headers["Content-Encoding"] = "identity"
    return Response(pixels.tobytes(), media_type="application/octet-stream", headers=headers)


@lru_cache(maxsize=128)
def _preview(offered: Preview) -> bytes:
    with open_source(offered.location, **dict(offered.narrowing)) as source:
        return moving_preview(source) if offered.is_moving else thumbnail(source)


def _serve_preview(request: Request) -> Response:
    if not isinstance(offered := offer_at(request), Preview):
        return Response(status_code=404)
    try:
        return Response(_preview(offered), media_type="image/webp")
    except FramegaugeError as error:
        return PlainTextResponse(str(error), 422)


ROUTES = [
    Route("/api/frames/{token}/{index:int}", _serve),
    Route("/api/previews/{token}", _serve_preview),
]
