"""Reads just enough of each packet's headers to know what it shows and what it depends on.

A new codec gets fast random access from one parser here and one row in `_PARSERS`.
"""

from collections.abc import Callable

from .av1 import Av1Parser
from .h264 import H264Parser
from .hevc import HevcParser
from .plain import Ffv1Parser, IntraParser, Vp9Parser
from .units import Parser, Unit, UntrustedError

__all__ = ["Parser", "Unit", "UntrustedError", "parser_for"]

_PARSERS: dict[str, Callable[[bytes], Parser]] = {
    "h264": H264Parser,
    "hevc": HevcParser,
    "av1": Av1Parser,
    "vp9": Vp9Parser,
    "ffv1": Ffv1Parser,
}


def parser_for(codec: str, extradata: bytes, intra_only: bool) -> Parser:
    if codec in _PARSERS:
        return _PARSERS[codec](extradata)
    if intra_only:
        return IntraParser()
    raise UntrustedError(f"{codec} headers are not parsed")
