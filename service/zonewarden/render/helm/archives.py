"""Packaged subcharts, unpacked in memory so that they are read and guarded like any other."""

import gzip
import io
import tarfile
import zlib

from zonewarden.core.text import printable
from zonewarden.core.tree import MemoryTree
from zonewarden.render.index import Inputs, TreeIndex, UnreachableError

MAX_UNPACKED_MIB = 32


def unpacked(path: str, data: bytes) -> Inputs:
    """The archive's regular files, as though `path` were the chart's folder. Raises `UnreachableError`."""
    files = {}
    try:
        tar = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_UNPACKED_MIB * 2**20)
        if len(tar) == MAX_UNPACKED_MIB * 2**20:
            raise UnreachableError(f"unpacks to more than the limit of {MAX_UNPACKED_MIB} MiB")
        with tarfile.open(fileobj=io.BytesIO(tar), mode="r:") as archive:
            for member in archive:
                steps = member.name.split("/")[1:]
                if member.isfile() and steps and not {"", ".", ".."} & {*steps}:
                    start = member.offset_data
                    files[printable("/".join((path, *steps)))] = tar[start : start + member.size]
    except (OSError, EOFError, ValueError, zlib.error, tarfile.TarError) as error:
        raise UnreachableError("is not a packaged chart") from error
    index = TreeIndex()
    index.update(MemoryTree(files), None)
    return Inputs(index)
