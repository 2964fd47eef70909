"""The file in which a fit is saved (docs/files.md, "Saved fits").

It is a zip archive of NumPy arrays with one JSON header. The header names only classes that ``core.storable``
lists, so opening one runs no code of its choosing.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from revealed.agents.model import model_name
from revealed.core.checks import raise_if_of_the_disk
from revealed.core.storable import RECIPES

FIT_FILE = "fit.npz"
FORMAT = 2
DAMAGE = (KeyError, IndexError, TypeError, AttributeError, RecursionError)
"""What making sense of a damaged fit can raise."""
_HEADER = "header.json"

OwnCode = Callable[..., Any]
"""Gives the user's object again, from what a file says of it: its ``name``, and a model's ``parameters``."""


@dataclass(eq=False)
class Archive:
    """A saved object, in JSON's types and arrays.

    Whatever JSON has no type for is a dict with one key, which names its kind. An array is ``{"array": N}``. An
    object or an index is ``{"part": N}``, so that it is saved once however often it is referred to.
    """

    task: str
    content: Any = None
    parts: list[Any] = field(default_factory=list)
    arrays: list[NDArray[Any]] = field(default_factory=list)
    format: int = FORMAT

    @classmethod
    def of(cls, task: str, value: object) -> Self:
        """Encode ``value``, which is a fit of the task so named."""
        archive = cls(task)
        archive.content = archive._encode(value, "", {})
        return archive

    def decoded(self, own_code: OwnCode) -> Any:
        """Make the saved object again."""
        return self._decode(self.content, own_code, {})

    def write(self, path: Path) -> None:
        """Write the file ``path``."""
        header = {name: value for name, value in vars(self).items() if name != "arrays"}
        text = json.dumps({"revealed": version("revealed"), **header}, default=str)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_HEADER), text, zipfile.ZIP_DEFLATED, 1)
            for number, array in enumerate(self.arrays):
                member = zipfile.ZipInfo(f"{number}.npy")
                # Estimates hardly shrink, and compressing a million people's would take longer than fitting them.
                if array.dtype.kind == "f":
                    with archive.open(member, "w", force_zip64=True) as file:
                        np.save(file, array, allow_pickle=False)
                else:
                    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
                    archive.writestr(member, buffer.getbuffer(), zipfile.ZIP_DEFLATED, 1)

    @classmethod
    def read(cls, place: str | PathLike[str]) -> Self:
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
                writer = header.pop("revealed")
                if header["format"] <= FORMAT:
                    members = (archive.read(f"{number}.npy") for number in range(len(archive.filelist) - 1))
                    return cls(
                        **header, arrays=[np.load(io.BytesIO(each), allow_pickle=False) for each in members]
                    )
            except (
                zipfile.BadZipFile,
                zlib.error,
                EOFError,
                OSError,
                RuntimeError,
                ValueError,
                *DAMAGE,
            ) as error:
                raise_if_of_the_disk(error)
                raise damaged(path, error) from error
        raise ValueError(
            f"{path} was saved by revealed {writer}, in format {header['format']}. This release reads up to format "
            f"{FORMAT}: upgrade it."
        )

    def _encode(self, value: Any, key: object, seen: dict[int, tuple[int, object]]) -> Any:
        """Return ``value``, which was found under ``key``. ``seen`` has the number of each part, by its ``id``."""

        def each(*items: Any) -> list[Any]:
            return [self._encode(item, key, seen) for item in items]

        recipe = next((recipe for kind in type(value).__mro__ if (recipe := RECIPES.get(kind))), None)
        if recipe or isinstance(value, pd.Index):
            if id(value) not in seen:
                if recipe:
                    saved = (recipe.arguments, recipe.cached)
                    part = {
                        "object": each(
                            recipe.name, *({name: getattr(value, name) for name in names} for names in saved)
                        )
                    }
                elif isinstance(value, pd.MultiIndex):
                    part = {"levels": each(*map(value.get_level_values, range(value.nlevels)))}
                else:
                    part = {"index": each(value.array, value.name)}
                seen[id(value)] = len(self.parts), value  # held, so that no other object gets its id
                self.parts.append(part)
            return {"part": seen[id(value)][0]}
        if isinstance(value, pd.DataFrame):
            return {"table": each(value.index, value.columns, [column.array for _, column in value.items()])}
        if isinstance(value, pd.Series):
            return {"series": each(value.array, value.index, value.name)}
        if isinstance(value, pd.Categorical):
            return {"categories": each(value.codes, value.categories)}
        if isinstance(value, sparse.csr_array):
            return {"sparse": each((value.data, value.indices, value.indptr), value.shape)}
        if isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray):
            array = np.asarray(value)
            if array.dtype.kind in "OU":
                return {"text": np.where(pd.isna(array), None, array).tolist()}  # type: ignore[call-overload]
            self.arrays.append(array)
            return {"array": len(self.arrays) - 1}
        if isinstance(value, Mapping):
            return {"pairs": [[*each(name), self._encode(item, name, seen)] for name, item in value.items()]}
        if isinstance(value, list | tuple | set | range):
            return {"tuple": each(*value)} if isinstance(value, tuple) else each(*value)
        if hasattr(value, "parameters"):
            return {"code": each(model_name(value), [asdict(item) for item in value.parameters])}
        if callable(value):
            return {"code": each(key)}
        return value.item() if isinstance(value, np.generic) else value

    def _decode(self, value: Any, own_code: OwnCode, made: dict[int, Any]) -> Any:
        """Undo ``_encode``. ``made`` has the parts that are already decoded."""
        if isinstance(value, list):
            return [self._decode(item, own_code, made) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "array":
            return self.arrays[content]
        if kind == "text":
            return np.array(content, dtype=object)
        if kind == "part":
            if content not in made:
                made[content] = self._decode(self.parts[content], own_code, made)
            return made[content]
        # Format 1 has a dict where later ones have pairs.
        items = self._decode(list(map(list, content.items())) if kind == "dict" else content, own_code, made)
        return (own_code if kind == "code" else _MAKERS[kind])(*items)


def damaged(path: str | PathLike[str], error: Exception) -> ValueError:
    return ValueError(f"{path} is damaged, or is not a saved fit ({error!s:.200}). Fit the log again.")


def _object(name: str, arguments: dict[str, Any], cached: dict[str, Any]) -> Any:
    made = {recipe.name: recipe for recipe in RECIPES.values()}[name].make(**arguments)
    for attribute, value in cached.items():
        vars(made)[attribute] = value
    return made


def _sparse(arrays: tuple[NDArray[Any], ...], shape: tuple[int, int]) -> sparse.csr_array:
    matrix = sparse.csr_array(arrays, shape=shape)
    matrix.check_format()  # compiled code trusts its positions
    return matrix


_MAKERS: dict[str, Callable[..., Any]] = {
    "object": _object,
    "sparse": _sparse,
    "table": lambda index, names, columns: pd.DataFrame(dict(enumerate(columns)), index).set_axis(
        names, axis=1
    ),
    "series": lambda values, index, name: pd.Series(values, index, name=name),
    "index": lambda values, name: pd.Index(values, name=name),
    "levels": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "categories": pd.Categorical.from_codes,
    "tuple": lambda *items: items,
    **dict.fromkeys(("pairs", "dict"), lambda *pairs: dict(pairs)),
}
