"""The options of the population model, which every task's pooled fit takes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from revealed.core.checks import check_count
from revealed.core.options import option

if TYPE_CHECKING:
    from revealed.logs.events import EventLog

MAX_SEGMENTS = 8


@dataclass(frozen=True, kw_only=True)
class PoolingSettings:
    """Groups and segments."""

    by: str | None = option(None, "Estimate the effects of this label column, between or within people.")
    segments: Literal["auto"] | int = option(1, "Latent kinds of people: their number, or auto to choose it.")

    def __post_init__(self) -> None:
        if hasattr(super(), "__post_init__"):
            super().__post_init__()  # type: ignore[misc]
        if self.by is not None and not (isinstance(self.by, str) and self.by.strip()):
            raise ValueError(f"by must name one label column, not {self.by!r}.")
        if isinstance(self.segments, str) and self.segments.isdecimal():  # as a command line gives it
            object.__setattr__(self, "segments", int(self.segments))
        if self.segments != "auto":
            check_count("segments, if not auto,", self.segments, 1, MAX_SEGMENTS)

    def check_pooling(self, log: "EventLog") -> None:
        """Refuse a label or a number of segments that ``log`` cannot bear, before anything is fitted."""
        from revealed.irl.inference.labels import Levels
        from revealed.irl.inference.segments import check_segments

        if self.by is not None:
            Levels.of(log, self.by)
        check_segments(self.segments, len(log.people))

    @property
    def pooling_files(self) -> list[str]:
        """The files that these options add to a fit's."""
        segments = ["segments.csv", "segment_profiles.csv"] if self.segments != 1 else []
        return [*(["effects.csv"] if self.by else []), *segments]
