"""The only code that changes a folder of results, for notebooks and sweeps alike.

A folder holds the results of one set of settings. New files are completed in a draft, and then
moved in as one step. Before a file is replaced or dropped, it is copied to earlier/, under a name
that says what differed.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from poprec.data.datasets import DATASETS
from poprec.errors import SettingsError
from poprec.files import (
    digest,
    drafting,
    file_name,
    files_in,
    locked,
    move_in,
    recover,
    replaced_by,
    set_aside,
    write_text,
)
from poprec.runs.exports import write_report
from poprec.runs.run import FORMAT, Origin, Record, Run
from poprec.runs.settings import Settings, home

_ENTRIES = ("figures", "results", "stages", "notebooks", "report.html")
_SWEEP_RECORD = "sweep-record.json"


def default_folder(settings: Settings) -> Path:
    """Named after the data and the settings that are not the defaults."""
    settings, words = settings.shared(), []
    for dataset in settings.datasets:
        if not (dataset.name or dataset.ratings in DATASETS):
            words.append(Path(dataset.ratings).parent.name)
        words.append(dataset.title)
    words += settings.differences(Settings(datasets=settings.datasets))
    name = file_name(",".join(dict.fromkeys(words)))
    return home() / "data" / "runs" / f"{name}_{digest(settings.datasets, settings.identity())[:6]}"


def existing_run(folder: Path) -> Run | None:
    """The run in a folder, or None if one may be started there."""
    if (folder / "manifest.json").exists():
        return Run(folder)
    if taken := [entry for entry in _ENTRIES if (folder / entry).exists()]:
        raise SettingsError(f"{folder} is not a run folder, but has {taken[0]}. Choose another.")
    return None


def check_sweep_folder(folder: Path) -> None:
    if (folder / "manifest.json").exists():
        raise SettingsError(
            f"{folder} holds a run of notebooks. Give the sweep a folder of its own, such as "
            f"{folder / 'sweep'}."
        )
    recover(folder)
    _check_a_sweep_wrote(folder, ["sweep.csv", "report.html"])


def check_settings(
    folder: Path, settings: Settings, undeclared: Sequence[str] = (), but_for: str = ""
) -> None:
    """Refuse a folder in which a notebook, `but_for` one, differs in a setting that both give."""
    run = existing_run(folder)
    for name, record in run.records().items() if run else ():
        free = [*undeclared, *record.origin.undeclared]
        theirs = record.origin.settings.shared().differences(settings.shared(), free)
        if theirs and name.casefold() != but_for.casefold():
            raise SettingsError(
                f"{folder} holds results of other settings: {name} has {', '.join(theirs)}. A "
                "folder holds one set of settings, so choose another `out`."
            )


@contextmanager
def locked_draft(folder: Path) -> Iterator[Path]:
    """A draft for new results, with the folder's lock."""
    with drafting(folder) as draft, locked(folder):
        yield draft


def publish(
    folder: Path, draft: Path, new: dict[str, Record], origin: Origin, notes: Sequence[str] | None
) -> None:
    """Put notebooks' records, and their files in `draft`, in the place of those before.

    The same step writes `origin` into the manifest, and the report unless its `notes` are None.
    """
    run = Run(folder)
    before, names = run.records(), {name.casefold() for name in new}
    kept = {
        other: theirs
        for other, theirs in before.items()
        if other.casefold() not in names
        and all(_can_stay(other, theirs, ours) for ours in new.values())
    }
    records = kept | new
    going = {name: record for name, record in before.items() if name not in kept}
    changes = [change for name in going for change in _changes(going[name], new, name)]
    dropped = _files_of(before) - _files_of(records)
    dropped |= {f"stages/{name}.json" for name in going if name not in new}
    lost = [*replaced_by(draft, folder), *sorted(dropped)]
    # Only other settings or data make another version of the whole run.
    version = _version(folder, before) if changes else _namesakes(lost, _files_of(before))
    styles = _styles(going) - _styles(new) if _styles(new) else set()
    _set_aside(folder, lost, version, changes + [f"style = {name}" for name in sorted(styles)])

    # Records of format 1 have the manifest's origin, so they must get their own before it changes.
    for name, record in (records if run.manifest["format"] == 1 else new).items():
        write_text(draft / "stages" / f"{name}.json", record.model_dump_json(indent=2))
    for theirs in (record.origin.shared() for record in kept.values()):
        left_to_them = set(origin.undeclared) - set(theirs.undeclared)
        given = theirs.settings.model_dump(include=left_to_them)
        origin = origin.with_settings(origin.settings.model_copy(update=given))
    write_manifest(draft, origin)
    report = {} if notes is None else {"report.html": lambda: write_report(Run(folder), notes)}
    move_in(draft, folder, dropped, then=report)


def publish_sweep(folder: Path, draft: Path, settings: dict[str, str]) -> None:
    """Put a sweep's files in the place of all those of the sweep before."""
    _check_a_sweep_wrote(folder, replaced_by(draft, folder))
    files, (old_files, old_settings) = files_in(draft), _sweep_record(folder)
    changes = [
        f"{key} = {value}" if len(value) <= 40 else f"other {key}"
        for key, value in old_settings.items()
        if value != settings.get(key)
    ]
    dropped = old_files - set(files)
    lost = [*replaced_by(draft, folder), *sorted(dropped)]
    _set_aside(folder, lost, {*old_files, *files, _SWEEP_RECORD}, changes)
    values = {"format": FORMAT, "files": files, "settings": settings}
    write_text(draft / _SWEEP_RECORD, json.dumps(values, indent=2))
    move_in(draft, folder, dropped)


def write_manifest(folder: Path, origin: Origin) -> Run:
    seeds = {"splits_and_samples": origin.settings.seed, "svdpp": origin.settings.model_seeds}
    manifest = {"format": FORMAT, **origin.model_dump(mode="json", exclude={"undeclared"})}
    write_text(folder / "manifest.json", json.dumps(manifest | {"seeds": seeds}, indent=2))
    return Run(folder)


def _sweep_record(folder: Path) -> tuple[set[str], dict[str, str]]:
    """The files and the settings of the sweep before."""
    for name in (_SWEEP_RECORD, "sweep.json"):  # format 3 used the second, as a plan may
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads((folder / name).read_bytes())
            files = {*record["files"], name} - {_SWEEP_RECORD}
            return {file for file in files if Path(file).name == file}, dict(record["settings"])
    # The record is damaged, or the folder is older than format 3. Its page links its files.
    page = folder / "report.html"
    html = page.read_text(encoding="utf-8", errors="replace") if page.exists() else ""
    links = re.findall(r'href="([\w.-]+)"', html) if 'href="table-' in html else []
    return {*links, "sweep.csv", page.name} if links else set(), {}


def _check_a_sweep_wrote(folder: Path, files: list[str]) -> None:
    written = {file.casefold() for file in _sweep_record(folder)[0]}
    for file in files:
        if (folder / file).exists() and file.casefold() not in written:
            raise SettingsError(
                f"{folder / file} is not a sweep's. Move it, or choose another out."
            )


def _set_aside(folder: Path, lost: list[str], version: set[str], changes: list[str]) -> None:
    words = changes or [f"other {Path(file).stem}" for file in lost[:3]]
    set_aside(folder, lost, version, ", ".join(dict.fromkeys(words)))


def _can_stay(name: str, theirs: Record, ours: Record) -> bool:
    """Whether a notebook's results can stay beside the new results of another."""
    files = {file.casefold() for file in ours.files if not file.startswith("stages/arrays/")}
    taken = [file for file in theirs.files if file.casefold() in files]
    free = [*ours.origin.undeclared, *theirs.origin.undeclared]
    if taken and not theirs.origin.shared().differences(ours.origin.shared(), free):
        raise SettingsError(f"{Path(min(taken)).stem!r} is {name}'s. Choose another name.")
    return not taken and theirs.origin.has_data_of(ours.origin)


def _changes(old: Record, new: dict[str, Record], name: str) -> list[str]:
    """What the old record had that the new ones have not."""
    if name in new:
        return old.origin.differences(new[name].origin)
    return old.origin.shared().differences(next(iter(new.values())).origin.shared())


def _namesakes(files: list[str], among: set[str]) -> set[str]:
    """All the files of the same figures and tables."""
    stems = {Path(file).stem for file in files}
    return {file for file in among if Path(file).stem in stems}


def _styles(records: dict[str, Record]) -> set[str]:
    return {exhibit.style for record in records.values() for exhibit in record.exhibits} - {""}


def _files_of(records: dict[str, Record]) -> set[str]:
    return {file for record in records.values() for file in record.files}


def _version(folder: Path, records: dict[str, Record]) -> set[str]:
    """All the files of a run, which open as a run folder again."""
    patterns = ("manifest.json", "report.html", "stages/*.json", "notebooks/*.ipynb")
    paths = (path for pattern in patterns for path in folder.glob(pattern))
    return _files_of(records) | {path.relative_to(folder).as_posix() for path in paths}
