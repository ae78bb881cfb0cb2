"""What the GPU model counted in one launch. docs/profile.md defines the counters."""

import json
from typing import Any


class Profile:
    """The fields are those of a launch in `lockstep profile --json`, and str() gives the text."""

    def __init__(self, encoded: str, text: str) -> None:
        self.data: dict[str, Any] = json.loads(encoded)
        self.kernel: str = self.data["kernel"]
        self.counts: dict[str, int] = self.data["counts"]
        self.occupancy: dict[str, Any] = self.data["occupancy"]
        self.lines: list[dict[str, Any]] = self.data["lines"]
        self.instructions: list[dict[str, Any]] = self.data["instructions"]
        self._text = text

    @property
    def sectors(self) -> int:
        return self.counts["global_load_sectors"] + self.counts["global_store_sectors"]

    @property
    def bank_conflicts(self) -> int:
        return self.counts["shared_load_conflicts"] + self.counts["shared_store_conflicts"]

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return (
            f"<Profile of {self.kernel}: {self.sectors} sectors, {self.bank_conflicts} conflicts>"
        )
