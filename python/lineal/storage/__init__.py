"""Saving and loading, in the format that ``docs/reference/model-format.md`` describes."""

import json
from pathlib import Path
from typing import Any

from lineal._types import FilePath
from lineal.storage.archive import Archive, write_archive
from lineal.storage.codec import Encoder, decode

FORMAT = "lineal"
VERSION = 1

# What a damaged or made-up file can make the parsers and the constructors raise.
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(obj: Any, path: FilePath) -> None:
    """Write moments, an estimator or a formula fit to a file, with no rows of data and no code.

    The file appears whole or not at all, and a failure leaves any earlier one as it was.

    Args:
        obj: What to save. Lists, tuples and dictionaries of such things may be saved too.
        path: It is used as given; ``.npz`` is the usual ending.
    """
    encoder = Encoder()
    manifest = {"format": FORMAT, "version": VERSION, "object": encoder.encode(obj, "the object")}
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":"))
    write_archive(Path(path), text.encode("ascii"), encoder.arrays)


def load(path: FilePath) -> Any:
    """Read what `save` wrote. No code in the file is ever run."""
    with Path(path).expanduser().open("rb") as file:
        try:
            archive = Archive(file)
            manifest = json.loads(archive.manifest())
            if manifest["format"] != FORMAT:
                raise ValueError("it is in another program's format")
            version = manifest["version"]
            if version == VERSION:
                return decode(manifest["object"], archive.take)
            if not version > VERSION:
                raise ValueError("its version is unknown")
        except _DAMAGE as error:
            reason = str(error) if type(error) is ValueError else repr(error)
            raise ValueError(f"{path} is damaged, or is no lineal model: {reason[:300]}") from error
    raise ValueError(
        f"{path} is in version {version} of the model format, and this lineal reads version "
        f"{VERSION}; upgrade lineal"
    )
