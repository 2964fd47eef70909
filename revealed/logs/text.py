"""A text file as DuckDB can read it: UTF-8 with one kind of line end, perhaps gzipped."""

import codecs
import gzip
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from revealed.logs.database import Database, one_file

_ADVICE = "Name its encoding with --encoding: cp1252 or utf-16 for most files saved on Windows."
_BLOCK = 2**20


class Text:
    """A checked file. It is copied only if it has another encoding, or mixed line ends.

    Attributes:
        start: The first few thousand characters.
        line_count: The number of lines, without the empty ones at the end.
        quotes: The number of double quotes.
        arguments: The file, as DuckDB's readers take it.
    """

    def __init__(self, db: Database, name: str, path: Path, encoding: str = "utf-8") -> None:
        self.name, self._path = name, path
        with path.open("rb") as file:
            self._gzipped = file.read(2) == b"\x1f\x8b"
        try:
            with self._open(encoding) as file:
                block = last = file.read(_BLOCK).removeprefix("\ufeff")
                self.start, self.line_count, self.quotes = block[:4096], 1, 0
                if "\0" in self.start:
                    raise ValueError(
                        f"{name} has NUL characters, so it is not {encoding.upper()} text. {_ADVICE}"
                    )
                while block:
                    self.line_count += block.count("\n")
                    self.quotes += block.count('"')
                    last, block = block, file.read(_BLOCK)
                self.line_count -= len(last) - len(last.rstrip("\n"))
                if file.newlines not in (None, "\n", "\r\n") or "utf-8" not in codecs.lookup(encoding).name:
                    file.seek(0)
                    self._path, self._gzipped = db.scratch(), False
                    with self._path.open("w", encoding="utf-8") as copy:
                        shutil.copyfileobj(file, copy)
        except UnicodeError:
            raise ValueError(f"{name} is not {encoding.upper()} text. {_ADVICE}") from None
        self.arguments = (
            f"{one_file(self._path)}, compression='{'gzip' if self._gzipped else 'uncompressed'}'"
        )

    def __iter__(self) -> Iterator[str]:
        """Yield the lines."""
        with self._open("utf-8-sig") as file:
            yield from file

    def _open(self, encoding: str) -> Any:
        return (gzip.open if self._gzipped else open)(self._path, "rt", encoding=encoding)
