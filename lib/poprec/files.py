"""Writing files so that none is seen half written or is lost, and telling whether one changed."""

import filecmp
import glob
import hashlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from poprec.errors import SettingsError

_SNIPPET_START = rb"% Needs \usepackage{"
"""How each LaTeX file that poprec writes begins."""
_UNDO = ".poprec-undo"
_HELD = "Access is denied. If a virus scanner or another program held this, run the command again"


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.filename == str(scratch):  # the user has never heard of that file
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: str | Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty folder inside `folder`, in which files are completed before `move_in`."""
    folder.mkdir(parents=True, exist_ok=True)
    _clear_drafts(folder)
    draft = folder / f".partial-{uuid.uuid4().hex[:8]}"
    lock = FileLock(f"{draft}.lock")
    lock.acquire()
    try:
        draft.mkdir()
        yield draft
    except PermissionError as error:
        raise PermissionError(error.errno, _HELD, error.filename) from None
    finally:
        lock.release()
        _clear_drafts(folder)


def _clear_drafts(folder: Path) -> None:
    """Delete those whose lock nobody holds, as their process has finished or was killed."""
    for draft in filter(Path.is_dir, list(folder.glob(".partial-*"))):
        with suppress(OSError):  # such as Timeout
            with FileLock(f"{draft}.lock").acquire(blocking=False):
                shutil.rmtree(draft, ignore_errors=True)
            Path(f"{draft}.lock").unlink()


@contextmanager
def saving(stem: str | Path) -> Iterator[Path]:
    """Yield a scratch stem for the files of a table or a figure, and then move them to `stem`.

    An earlier export of that name goes to earlier/. Any other file in the way is refused, because
    it could be the user's data.
    """
    stem = Path(stem)
    undo = stem.with_name(f"{_UNDO}-{stem.name}")  # others may save into this folder meanwhile
    _undo_killed(undo)
    with drafting(stem.parent) as draft:
        yield draft / stem.name
        snippet = Path(f"{stem}.tex")
        is_export = snippet.is_file() and snippet.read_bytes().startswith(_SNIPPET_START)
        replaced = replaced_by(draft, stem.parent)
        if replaced and not is_export:
            raise SettingsError(
                f"{stem.parent / replaced[0]} exists, and is not a table or figure that poprec "
                "saved. Choose another name."
            )
        set_aside(stem.parent, replaced, files_in(draft), f"other {stem.name}")
        move_in(draft, stem.parent, undo=undo.name)


@contextmanager
def locked(folder: Path, blocking: bool = True) -> Iterator[None]:
    """Alone in a folder of results, once the step of a process that was killed is taken back."""
    with FileLock(folder / ".lock").acquire(blocking=blocking):
        _undo_killed(folder / _UNDO)
        yield


def move_in(
    draft: Path,
    folder: Path,
    dropped: Collection[str] = (),
    then: Mapping[str, Callable[[], object]] | None = None,
    undo: str = _UNDO,
) -> None:
    """Delete the `dropped` files and move the draft's in, as one step that happens or does not.

    `then` has the step's files that are made from the others, each with the function that writes
    it. Until the end, the folder `undo` holds what is needed to take the step back after a kill.
    """
    _undo_killed(folder / undo)
    new, then = files_in(draft), then or {}
    with drafting(folder) as scratch:
        (scratch / undo).mkdir()
        for file in {*new, *dropped, *then}:
            if (folder / file).exists():
                _copy(folder / file, scratch / undo / "old" / file)
            else:
                write_text(scratch / undo / "added" / file, "")
        try:
            (scratch / undo).replace(folder / undo)
            # First, as a dropped name and a new one are one file on a disk that ignores case.
            for file in dropped:
                (folder / file).unlink(missing_ok=True)
            for file in new:
                _put(draft / file, folder / file)
            for write in then.values():
                write()
            (folder / undo).replace(scratch / undo)
        finally:
            _undo(folder / undo)


def recover(folder: Path) -> None:
    """For a reader. A step that is still under way holds the lock, and is left alone."""
    if (folder / _UNDO).exists():
        with suppress(Timeout), locked(folder, blocking=False):
            pass
    for place in (folder, folder / "earlier"):
        _clear_drafts(place)


def _undo_killed(undo: Path) -> None:
    """Any file of the step may have been edited since the kill, so it is kept first."""
    folder, added, old = undo.parent, files_in(undo / "added"), undo / "old"
    set_aside(folder, [*added, *replaced_by(old, folder)], [], "interrupted")
    for path in (folder / file for file in (*added, *files_in(old))):
        for scratch in path.parent.glob(f".partial-*-{glob.escape(path.name)}"):
            scratch.unlink()
    _undo(undo)


def _undo(undo: Path) -> None:
    if undo.exists():
        for file in files_in(undo / "added"):
            if (undo.parent / file).exists():
                (undo.parent / file).unlink()
        for file in files_in(undo / "old"):
            _put(undo / "old" / file, undo.parent / file)
        shutil.rmtree(undo)


def _put(path: Path, target: Path) -> None:
    if not _same(target, path):  # then it does not matter that another program holds it open
        with atomic(target) as scratch:
            _copy(path, scratch)


def files_in(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def replaced_by(draft: Path, folder: Path) -> list[str]:
    """The files of `folder` that `draft` holds too, with other content."""
    present = (file for file in files_in(draft) if (folder / file).exists())
    return [file for file in present if not _same(draft / file, folder / file)]


def set_aside(folder: Path, going: Iterable[str], version: Iterable[str], label: str) -> None:
    """Before files are replaced or deleted, copy their whole `version` to earlier/DATE_label.

    Nothing is copied if one version in earlier/ already holds all the files that are `going`.
    """
    going = [file for file in going if (folder / file).is_file()]
    if not going:
        return
    for kept in folder.glob("earlier/[!.]*"):
        if all(_same(kept / file, folder / file) for file in going):
            return
    name = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{file_name(label)}"
    names = (name if number == 1 else f"{name}_{number}" for number in count(1))
    place = next(path for each in names if not (path := folder / "earlier" / each).exists())
    with drafting(place.parent) as draft:
        for file in {*going, *version}:
            if (folder / file).is_file():
                _copy(folder / file, draft / "version" / file)
        (draft / "version").replace(place)
    print(f"The version before ({label}) is kept in {place}", flush=True)


def file_name(text: str) -> str:
    """Text as part of a file's name: "pool = 50, seed = 1" becomes "pool-50_seed-1"."""
    words = (re.sub(r"[^\w.]+", "-", word).strip("-.") for word in text.split(","))
    return "_".join(words).encode()[:120].decode(errors="ignore")


def _same(one: Path, other: Path) -> bool:
    filecmp.clear_cache()  # it would trust a file's size and time
    return one.is_file() and filecmp.cmp(one, other, shallow=False)


def _copy(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if path.parent.name == "arrays":  # large, and never changed in place
        try:
            os.link(path, target)
            return
        except OSError:  # the file system has no links
            pass
    shutil.copy2(path, target)


def checksum(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """A checksum of plain values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()
