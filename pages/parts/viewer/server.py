"""Sends decoded frames to the viewer as raw RGB: exact, and with no rerun of the page.

The browser can ask only for what a page has offered, under a token that cannot be guessed.
"""

import hmac
import secrets
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from framegauge.core import FramegaugeError, open_source
from framegauge.core.base.frames import FrameSequence
from framegauge.core.base.steps import Record
from framegauge.core.sources.opening import kind_of
from framegauge.core.sources.source import SONAR_OPTIONS, SourceFacts
from framegauge.core.video.stored import open_encoding

_MOST_OFFERS = 4096
_SECRET = secrets.token_bytes(32)


class Offer(NamedTuple):
    path: Path
    is_source: bool  # else an encoding or baseline that a run wrote
    narrowing: tuple[tuple[str, Any], ...]  # of a source, as `open_source` takes it
    depth_range: tuple[int, ...]  # for depth maps, what their colours span
    changed_ns: int  # so that a replaced file is opened anew


_offers: OrderedDict[str, Offer] = OrderedDict()
_lock = threading.Lock()


def offer(
    path: Path, *, is_source: bool = False, depth_range: Sequence[int] = (), **narrowing: Any
) -> str:
    """The address at which frame `start + n` of `path` is served as `{address}/{n}`."""
    try:
        changed_ns = kind_of(path).changed_ns(path) if is_source else path.stat().st_mtime_ns
    except (OSError, FramegaugeError) as error:
        raise FramegaugeError(f"{path} is gone, so its frames cannot be shown.") from error
    offered = Offer(path, is_source, tuple(narrowing.items()), tuple(depth_range), changed_ns)
    token = hmac.new(_SECRET, repr(offered).encode(), "sha256").hexdigest()
    with _lock:
        _offers[token] = offered
        _offers.move_to_end(token)
        if len(_offers) > _MOST_OFFERS:
            _offers.popitem(last=False)
    return f"/api/frames/{token}"


def offer_source(facts: SourceFacts) -> str:
    """For the window that `Source.describe` gave these facts of."""
    keys = ("camera", "episode", "start", *SONAR_OPTIONS)
    narrowing: Record = {key: facts.get(key) for key in keys}
    return offer(Path(facts["path"]), is_source=True, **narrowing)


@lru_cache(maxsize=8)
def _opened(offered: Offer) -> FrameSequence:
    if offered.is_source:
        return open_source(offered.path, **dict(offered.narrowing))
    return open_encoding(offered.path)


def close_all() -> None:
    """Windows cannot delete a file that is open."""
    _opened.cache_clear()


def _serve(request: Request) -> Response:
    offered = _offers.get(request.path_params["token"])
    if offered is None:
        return PlainTextResponse("The dashboard was restarted. Reload the page.", 404)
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


ROUTE = Route("/api/frames/{token}/{index:int}", _serve)
