"""Fetching a file once, and keeping it only if its checksum is right."""

from pathlib import Path

from poprec.errors import DataError
from poprec.files import checksum


def fetch(url: str, sha256: str, path: Path, unpacked: Path) -> Path:
    """Return `path`, which holds the verified file, downloading it unless it is there.

    `unpacked` is where its ratings would be had the user unpacked it. They cannot be verified,
    and may be cut short, so they are only ever mentioned.
    """
    import pooch
    from filelock import FileLock

    try:
        # Checked before the lock is taken, so that a read-only folder serves too.
        if path.is_file() and checksum(path) == sha256:
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, progressbar=True)
        return path
    except ValueError as error:
        cause: Exception = error
        reason = "what arrived does not have the expected checksum, and was discarded"
    except OSError as error:  # The errors of requests are among these.
        cause, reason = error, str(error)

    message = (
        f"{path.name} could not be downloaded: {reason}. Try again, or fetch {url} by hand and "
        f"put it, still zipped, at {path}."
    )
    if path.exists():
        message += (
            f" The file that is there now is damaged or another one: its SHA-256 is not {sha256}."
        )
    if unpacked.exists():
        message += (
            f" {unpacked} was not used, as only the zip can be verified. If you know it to be "
            "whole, give it to --ratings or read_ratings."
        )
    raise DataError(message) from cause
