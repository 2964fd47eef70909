"""The file in which a fit is saved (docs/files.md, "Saved fits").

It is a zip archive of NumPy arrays with one JSON header, so opening one runs no code.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.core.checks import raise_if_of_the_disk
from revealed.core.staging import staging

FIT_FILE = "fit.npz"
FORMAT = 1
_HEADER = "header.json"


@dataclass(frozen=True, eq=False)
class Archive:
    """What a fit of one ``task`` stores.

    ``content`` nests dicts with text keys, lists, JSON's own values, numeric arrays, and pandas tables, series
    and indexes. Tuples come back as lists.
    """

    task: str
    content: Mapping[str, Any]

    def write(self, path: Path) -> None:
        """Write the file ``path``."""
        arrays: list[NDArray[Any]] = []
        header = {"format": FORMAT, "revealed": version("revealed"), "task": self.task}
        text = json.dumps(header | {"content": _encode(self.content, arrays)})
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_HEADER), text, zipfile.ZIP_DEFLATED, 1)
            for number, array in enumerate(arrays):
                member = zipfile.ZipInfo(f"{number}.npy")
                # Estimates hardly shrink, and compressing a million people's would take longer than fitting them.
                if array.dtype.kind == "f":
                    with archive.open(member, "w", force_zip64=True) as file:
                        np.save(file, array, allow_pickle=False)
                else:
                    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
                    archive.writestr(member, buffer.getbuffer(), zipfile.ZIP_DEFLATED, 1)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write ``fit.npz`` in ``folder``, and return its path. An earlier one stays until the new one is whole."""
        with staging(Path(folder)) as staged:
            self.write(staged / FIT_FILE)
            return (staged / FIT_FILE).replace(Path(folder, FIT_FILE))

    @classmethod
    def read(cls, place: str | PathLike[str]) -> "Archive":
        """Open the fit in the folder ``place``, or the file itself."""
        path = Path(place, FIT_FILE) if Path(place).is_dir() else Path(place)
        if not path.is_file():
            raise ValueError(
                f"There is no saved fit at {path}. Give the --out folder of `revealed fit`; "
                "releases before 0.2.0 saved no fits."
            )
        with path.open("rb") as file:
            try:
                archive = zipfile.ZipFile(file)
                header = json.loads(archive.read(_HEADER))
                if header["format"] <= FORMAT:
                    return cls(header["task"], _decode(header["content"], archive))
                newer = f"revealed {header['revealed']}, in format {header['format']}"
            except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, *DAMAGE) as error:
                raise_if_of_the_disk(error)
                raise damaged(path, error) from error
        raise ValueError(
            f"{path} was saved by {newer}. This release reads up to format {FORMAT}: upgrade it."
        )


DAMAGE = (KeyError, IndexError, TypeError, AttributeError, ValueError)
"""What making sense of a damaged fit can raise."""


def damaged(path: str | PathLike[str], error: Exception) -> ValueError:
    return ValueError(f"{path} is damaged, or is not a saved fit ({error!s:.200}). Fit the log again.")


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """Return ``value`` in JSON's types. Every object names its kind, and arrays go to ``arrays``."""
    if isinstance(value, pd.DataFrame):
        columns = [value.iloc[:, column].array for column in range(value.shape[1])]
        return {"table": _encode([value.index, value.columns, columns], arrays)}
    if isinstance(value, pd.Series):
        return {"series": _encode([value.array, value.index, value.name], arrays)}
    if isinstance(value, pd.MultiIndex):
        return {"levels": _encode([value.get_level_values(level) for level in range(value.nlevels)], arrays)}
    if isinstance(value, pd.Index):
        return {"index": _encode([value.array, value.name], arrays)}
    if isinstance(value, pd.Categorical):
        return {"categories": _encode([value.codes, value.categories], arrays)}
    if isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray):
        array = np.asarray(value)
        if array.dtype.kind in "OU":
            return {"text": np.where(pd.isna(array), None, array).tolist()}  # type: ignore[call-overload]
        arrays.append(array)
        return {"array": len(arrays) - 1}
    if isinstance(value, Mapping):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        if set(map(type, value)) == {str}:  # a million ids need no visit each
            return list(value)
        return [_encode(item, arrays) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return value if set(map(type, value)) == {str} else [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "dict":
        return {key: _decode(item, archive) for key, item in content.items()}
    if kind == "array":
        return np.load(io.BytesIO(archive.read(f"{content}.npy")), allow_pickle=False)
    if kind == "text":
        return np.array(content, dtype=object)
    parts = _decode(content, archive)
    if kind == "table":
        return pd.DataFrame(dict(enumerate(parts[2])), index=parts[0]).set_axis(parts[1], axis=1)
    if kind == "series":
        return pd.Series(parts[0], parts[1], name=parts[2])
    if kind == "index":
        return pd.Index(parts[0], name=parts[1])
    return pd.MultiIndex.from_arrays(parts) if kind == "levels" else pd.Categorical.from_codes(*parts)
