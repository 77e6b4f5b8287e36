"""What a job did."""

import base64
import html
import json
from typing import Any

from hypso import _native
from hypso._mapping import Mapping


class Report(dict[str, Any]):
    """The object that `hypso reshape --json` prints. Its keys are attributes too.

    In Jupyter it shows the shares, and the map before and after.
    """

    mapping: Mapping
    """The mapping that was fitted or applied."""
    preview_png: bytes | None
    """The map before and after, for a 2-D array or a file job with `preview`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def _repr_png_(self) -> bytes | None:
        return self.preview_png

    def _repr_html_(self) -> str:
        if self.preview_png is not None:
            data = base64.b64encode(self.preview_png).decode()
            return f'<img alt="The map before and after" src="data:image/png;base64,{data}">'
        return f"<pre>{html.escape(json.dumps(self, indent=2))}</pre>"


def create_report(parts: tuple[str, _native.Mapping, bytes | None]) -> Report:
    report = Report(json.loads(parts[0]))
    report.mapping = Mapping(parts[1])
    report.preview_png = parts[2]
    return report
