"""The ``.npz`` container: a manifest and some arrays, written atomically and read warily."""

import math
import os
import secrets
import shutil
import struct
import tokenize
import warnings
import zipfile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lineal import _core
from lineal._types import Numbers

LARGEST_MANIFEST = 2**28

#: The kinds of array that hold plain values: no objects, and no records.
PLAIN_KINDS = "biufUMm"

_ZIP_ERRORS = (
    zipfile.BadZipFile,
    EOFError,
    NotImplementedError,
    RuntimeError,
    OSError,
    struct.error,
)


def write_archive(path: Path, manifest: bytes, arrays: list[Numbers]) -> None:
    if len(manifest) > LARGEST_MANIFEST:
        raise ValueError(f"the names and levels take over {LARGEST_MANIFEST:,} bytes")
    target = path.expanduser().resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {path}, which is not an ordinary file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}, because its folder does not exist")
    members = {"manifest": np.frombuffer(manifest, np.uint8)}
    members |= {str(number): array for number, array in enumerate(arrays)}
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            np.savez(file, **members)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class Archive:
    """Reads each member at most once, so memory never exceeds the size of the file by much."""

    def __init__(self, file: BinaryIO) -> None:
        size = os.fstat(file.fileno()).st_size
        try:
            self._zip = zipfile.ZipFile(file)
        except _ZIP_ERRORS:
            raise ValueError("it is not a whole .npz archive") from None
        self._members = {member.filename: member for member in self._zip.infolist()}
        members = self._members.values()
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it is compressed")
        if sum(member.file_size for member in members) > size:
            raise ValueError("it claims to hold more than its size")
        _core.require_memory(2.0 * size, "the model file")

    def manifest(self) -> bytes:
        member = self._members.get("manifest.npy")
        if member is not None:
            if member.file_size > LARGEST_MANIFEST + 1024:
                raise ValueError(f"its manifest takes over {LARGEST_MANIFEST:,} bytes")
            _core.require_memory(32.0 * member.file_size, "the model file's manifest")
        return self.take("manifest").tobytes()

    def take(self, name: object) -> Numbers:
        member = self._members.pop(f"{name}.npy", None)
        if member is None:
            raise ValueError(f"it lacks the part {name!r}")
        try:
            with self._zip.open(member) as file, warnings.catch_warnings(action="error"):
                if np.lib.format.read_magic(file) != (1, 0):
                    raise ValueError(f"the part {name!r} is no plain array")
                shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
                if dtype.kind not in PLAIN_KINDS or dtype.itemsize == 0:
                    raise ValueError(f"the part {name!r} is no plain array")
                # Reading to the end is what checks the part's checksum.
                content = file.read()
        except (*_ZIP_ERRORS, SyntaxError, tokenize.TokenError, Warning) as error:
            raise ValueError(f"the part {name!r} cannot be read ({error})") from None
        if len(content) != math.prod(shape) * dtype.itemsize or max(shape, default=0) > 2**40:
            raise ValueError(f"the part {name!r} is not the size that it claims")
        array = np.frombuffer(content, dtype).reshape(shape, order="F" if by_column else "C")
        return array.astype(dtype.newbyteorder("="))
