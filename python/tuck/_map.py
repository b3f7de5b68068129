"""The memory map, for a notebook or a file."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class MemoryMap:
    """The page that `--emit html` writes. A notebook shows it."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # In a sandboxed frame, the page's styles and script can't reach the notebook.
        return (
            f'<iframe sandbox="allow-scripts" title="Memory map" srcdoc="{html.escape(self.html)}"'
            ' style="width: 100%; height: 720px; border: 0"></iframe>'
        )
