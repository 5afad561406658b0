"""The formats of `scan`. Each is the module of its name, imported only when it is asked for."""

from collections.abc import Iterator
from importlib import import_module

from zonewarden.output.result import ScanResult

FORMATS = ("text", "json", "sarif", "github", "gitlab", "junit", "csv", "markdown")


def render_scan(result: ScanResult, format: str, colour: bool = False) -> Iterator[str]:
    render = import_module(f"zonewarden.output.{format}").render
    chunks: Iterator[str] = render(result, colour) if format == "text" else render(result)
    return chunks
