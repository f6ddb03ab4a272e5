"""What can be seen to be wrong with a packet without decoding it.

Above all a stretch of zeros, as a failed disk or copy leaves it: the decoders of HEVC, VP9 and AV1
turn that into a wrong picture without complaint.
"""

from . import av1, nal
from .units import UntrustedError

ZEROED_CODECS = ("h264", "hevc", "av1", "vp9", "vp8", "mpeg4", "ffv1")
# Half a disk sector. H.264 and HEVC forbid three zeros in a row, and the others all but never
# write eight.
ZERO_RUN = bytes(256)
_NO_HEADER = bytes(8)


def is_zeroed(codec: str, extradata: bytes, packet: bytes, is_raw: bool) -> bool:
    """Zeros at a picture's end may be padding, and some cameras put more between the pictures.

    Those count only where they have swallowed the picture's start, or in a raw stream, may have.
    """
    if codec not in ZEROED_CODECS:
        return False
    if packet.startswith(_NO_HEADER) and not packet.lstrip(b"\0").startswith(b"\1"):
        return True
    if ZERO_RUN not in packet:
        return False
    try:
        parts = packet.split(nal.START_CODE) if is_raw else _pictures(codec, extradata, packet)
    except (UntrustedError, LookupError):
        return True
    return not parts or any(ZERO_RUN in part.rstrip(b"\0") for part in parts)


def is_malformed(codec: str, extradata: bytes, packet: bytes) -> bool:
    """Whether the lengths of its parts do not add up."""
    try:
        if codec in ZEROED_CODECS:
            _pictures(codec, extradata, packet)
    except (UntrustedError, LookupError):
        return True
    return False


def is_only_headers(codec: str, extradata: bytes, packet: bytes) -> bool:
    """As recorders write parameter sets in a packet of their own. Decoders call that an error."""
    if codec == "theora":
        return packet[1:7] == b"theora"
    if codec not in ("h264", "hevc") or len(packet) > len(ZERO_RUN):
        return False
    try:
        is_framed = extradata[:1] == b"\1" or nal.START_CODE in packet[:4]
        return is_framed and not _pictures(codec, extradata, packet)
    except (UntrustedError, LookupError):
        return False


def _pictures(codec: str, extradata: bytes, packet: bytes) -> list[bytes]:
    if codec == "av1":
        return av1.tiles_in(packet)
    if codec in ("vp8", "vp9", "ffv1"):
        return [packet]
    if codec == "mpeg4":
        return packet.split(nal.START_CODE)
    length_bytes = 0
    if extradata[:1] == b"\1":
        length_bytes = (extradata[4 if codec == "h264" else 21] & 3) + 1
    units = nal.split(packet, length_bytes)
    return [bytes(one) for one in units if (one[0] & 31 <= 5 if codec == "h264" else one[0] < 64)]
