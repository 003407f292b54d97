"""Reads request bodies, whatever media type they claim to be."""

import gzip
import io
import zlib
from contextlib import suppress
from typing import IO, Any

import webencodings
from django.http import HttpRequest

from yres.lib.errors import InvalidInput, TooLarge
from yres.lib.input.documents import parse_json

MAX_BODY_BYTES = 10 * 1024 * 1024
TOO_LARGE = f"The body is larger than {MAX_BODY_BYTES // 1024**2} MB. Send it in parts."
BROKE_OFF = "The body broke off before its end. Send this again."

# A body that is too large may still report a failure at its end. `read_ends` keeps this much of that end,
# and skips at most `MAX_SKIPPED_BYTES` to get there.
END_BYTES = 1024 * 1024
MAX_SKIPPED_BYTES = 10 * MAX_BODY_BYTES

_READ_SO_FAR = "yres.body"
_UNREADABLE = (OSError, EOFError, ValueError, zlib.error)
_GZIP_MAGIC = b"\x1f\x8b"


def read_bytes(request: HttpRequest) -> bytes:
    """The body, unzipped. It can be read once."""
    try:
        length = int(request.META.get("CONTENT_LENGTH") or 0)
        # Some WSGI servers give a chunked body no length, and then Django reads nothing.
        is_chunked = not length and "HTTP_TRANSFER_ENCODING" in request.META
        source = request.META["wsgi.input"] if is_chunked else request
        body: bytes = source.read(MAX_BODY_BYTES + 1)
        if len(body) < min(length, MAX_BODY_BYTES + 1):
            raise TooLarge(TOO_LARGE) if length > MAX_BODY_BYTES else InvalidInput(BROKE_OFF)
        if body.startswith(_GZIP_MAGIC) and len(body) <= MAX_BODY_BYTES:
            source = gzip.GzipFile(fileobj=io.BytesIO(body))
            body = source.read(MAX_BODY_BYTES + 1)
    except _UNREADABLE as error:
        raise InvalidInput(f"The body cannot be read: {error}.") from None
    request.META[_READ_SO_FAR] = body, source
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge(TOO_LARGE)
    return body


def read_text(request: HttpRequest) -> str:
    """Decoded by its BOM, else by its declared charset, else as UTF-8. A stray byte becomes U+FFFD."""
    text: str = webencodings.decode(read_bytes(request), _declared_encoding(request))[0]
    return text


def read_ends(request: HttpRequest) -> tuple[str, str]:
    """The text of a body that was read and refused: its start, and its end if something lies between."""
    head, source = request.META.get(_READ_SO_FAR, (b"", io.BytesIO()))
    rest, size = b"", 0
    with suppress(*_UNREADABLE):
        while len(head) > MAX_BODY_BYTES and size < MAX_SKIPPED_BYTES and (piece := source.read(END_BYTES)):
            rest, size = (rest + piece)[-END_BYTES:], size + len(piece)
    if size < END_BYTES:
        head, rest = head + rest, b""
    start, encoding = webencodings.decode(head, _declared_encoding(request))
    return start, webencodings.decode(rest, encoding)[0]


def _declared_encoding(request: HttpRequest) -> Any:
    return webencodings.lookup(declared_charset(request)) or webencodings.UTF8


def declared_charset(request: HttpRequest) -> str:
    return (request.content_params or {}).get("charset", "")


def read_json(request: HttpRequest) -> Any:
    return as_document(read_text(request))


def as_document(text: str) -> Any:
    if not text.strip():
        raise InvalidInput("The body is empty. Send a JSON object.")
    document = parse_json(text)
    # ADF wraps a body that was built as a string in quotes of its own.
    return parse_json(document) if isinstance(document, str) else document


def unzipped_size(body: IO[bytes]) -> int:
    """How large a body that has arrived says it is, without unzipping it."""
    is_zipped = body.read(2) == _GZIP_MAGIC
    size = body.seek(0, io.SEEK_END)
    if is_zipped and size > 4:
        # A gzip stream ends with its unzipped size.
        body.seek(size - 4)
        size = max(size, int.from_bytes(body.read(4), "little"))
    body.seek(0)
    return size
