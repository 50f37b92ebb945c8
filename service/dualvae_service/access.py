"""Who may ask what: keys, the Host check, and the limits on a request."""

import hmac
import ipaddress
from functools import lru_cache

from pydantic import SecretStr

from dualvae_service.errors import ApiError
from dualvae_service.settings import ServiceSettings

MAX_BODY_BYTES = 4 << 20
TOO_LARGE = (413, "body_too_large", f"A request body is at most {MAX_BODY_BYTES >> 20} MiB.")

_OPEN_PATHS = frozenset({"/", "/docs", "/openapi.json", "/health/live", "/health/ready"})
_OPEN_FOLDERS = ("/static/", "/docs-static/")
_READING_POSTS = frozenset({"/recommend", "/explain", "/rank"})


class Access:
    def __init__(self, settings: ServiceSettings) -> None:
        self._keyed = settings.has_keys
        self._write_key, self._read_key = settings.api_key, settings.read_key
        extra = {name.strip().lower() for name in settings.allowed_hosts.split(",")}
        self._names = frozenset({"localhost", *extra} - {""})

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> None:
        """Raise the `ApiError` that refuses the request, if there is one."""
        reads = method in ("GET", "HEAD")
        if not self._keyed:
            if not _trusted(headers.get(b"host", b"localhost"), self._names):
                raise ApiError(
                    403,
                    "unknown_host",
                    "Without an API key, the Host must be localhost, an address, or a name in "
                    "DUALVAE_ALLOWED_HOSTS.",
                )
        elif not (reads and (path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS))):
            key = headers.get(b"x-api-key", b"")
            if not _matches(key, self._write_key):
                if not _matches(key, self._read_key):
                    raise ApiError(401, "bad_key", "Send a valid key in the X-API-Key header.")
                if not (reads or path in _READING_POSTS):
                    raise ApiError(403, "read_only_key", "This key cannot write.")
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise ApiError(*TOO_LARGE)


def require_json(content_type: str) -> None:
    """A foreign page can send a form or plain text without asking first, but not JSON."""
    if content_type.partition(";")[0].strip().lower() != "application/json":
        raise ApiError(415, "not_json", "Send the body as Content-Type: application/json.")


def _matches(given: bytes, key: SecretStr | None) -> bool:
    return key is not None and hmac.compare_digest(given, key.get_secret_value().encode())


@lru_cache(maxsize=64)
def _trusted(host: bytes, names: frozenset[str]) -> bool:
    """A foreign page reaches us by pointing its own name here, so a bare address is safe."""
    text = host.decode("latin-1").lower()
    name = text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in names
    return True
