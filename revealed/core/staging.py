"""A hidden folder in which files are written whole before they are moved into place."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".partial-"


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Give an empty folder inside ``folder``, and remove any that a killed run left there."""
    folder.mkdir(parents=True, exist_ok=True)
    with _turn_in(folder):
        for left in folder.glob(f"{_PREFIX}{'[a-z0-9_]' * 8}"):  # as tempfile names them
            shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=folder) as name:
            try:
                yield Path(name)
            except OSError as error:
                if error.errno is None:
                    raise
                raise OSError(
                    error.errno, error.strerror, str(folder)
                ) from error  # the hidden one will be gone


def replace_together(staged: Path, names: Sequence[str]) -> None:
    """Move the files ``names`` from ``staged`` up into its folder: all of them, or none.

    Windows cannot replace a file that a spreadsheet has open. The earlier files are then put back, and the new
    ones are kept in a folder that the error names, since they may have taken hours.
    """
    folder, backup, moved = staged.parent, Path(tempfile.mkdtemp(dir=staged)), []
    for name in names:
        with suppress(FileNotFoundError):
            shutil.copy2(folder / name, backup / name, follow_symlinks=False)
    try:
        for name in names:
            (staged / name).replace(folder / name)
            moved.append(name)
    except OSError as error:
        kept = Path(tempfile.mkdtemp(prefix="new-", dir=folder))
        for each in names:
            ((folder if each in moved else staged) / each).replace(kept / each)
        for each in moved:
            with suppress(FileNotFoundError):
                (backup / each).replace(folder / each)
        raise OSError(
            f"Cannot replace {folder / name} ({error.strerror or error}); close any program that has it open. "
            f"The earlier files are as they were, and this run's are in {kept}."
        ) from error


@contextmanager
def _turn_in(folder: Path) -> Iterator[None]:
    """Wait until no other run is writing in ``folder``. The system frees the lock of a run that is killed."""
    if sys.platform == "win32":  # folders have no locks there
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # nor on some network disks
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
