"""Fetching a file once, and keeping it only if its checksum is right."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from poprec.errors import DataError
from poprec.files import atomic, checksum
from poprec.resources import progress

_CHUNK = 1 << 20


def fetch(urls: Sequence[str], sha256: str, path: Path, unpacked: Path | None = None) -> Path:
    """Return `path`, which holds the verified file, downloading it unless it is there.

    The `urls` are tried in turn, under the same checksum. `unpacked` is where the ratings would be
    had the user unpacked the file. They cannot be verified, and may be cut short, so they are
    only ever mentioned.
    """

    def is_there() -> bool:
        return path.is_file() and checksum(path) == sha256

    try:
        # Checked before the lock is taken, so that a read-only folder serves too.
        if not is_there():
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(f".{path.name}.lock")):
                if not is_there():
                    _download_any(urls, sha256, path)
        return path
    except (OSError, ValueError) as error:
        message = (
            f"{path.name} could not be downloaded: {error}. Try again, or fetch {urls[0]} by hand "
            f"and put it, as it comes, at {path}."
        )
        if path.exists():
            message += (
                " The file that is there now is damaged or another one: its SHA-256 is not "
                f"{sha256}."
            )
        if unpacked and unpacked.exists():
            message += (
                f" {unpacked} was not used, as only the zip can be verified. If you know it to be "
                "whole, give it to --ratings or read_ratings."
            )
        raise DataError(message) from error


def _download_any(urls: Sequence[str], sha256: str, path: Path) -> None:
    faults = []
    for url in urls:
        try:
            return _download(url, sha256, path)
        except (OSError, ValueError) as error:  # The errors of requests are among these.
            faults.append(str(error))
    raise DataError("; and from its mirror: ".join(faults))


def _download(url: str, sha256: str, path: Path) -> None:
    import requests

    with requests.get(url, stream=True, timeout=30) as reply, atomic(path) as scratch:
        reply.raise_for_status()
        megabytes = int(reply.headers.get("Content-Length", 0)) // _CHUNK + 1
        with scratch.open("wb") as file:
            file.writelines(progress(reply.iter_content(_CHUNK), f"{path.name}, MB", megabytes))
        if checksum(scratch) != sha256:
            if "html" in reply.headers.get("Content-Type", ""):
                raise DataError("a web page came in its place, as from a proxy or a login screen")
            raise DataError("what arrived does not have the expected checksum, and was discarded")
