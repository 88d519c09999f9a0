"""Model bundles: a folder with a JSON manifest and plain arrays. Loading one runs no pickle."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from xxhash import xxh3_64

from dfutag.schemas.errors import DfutagError, describe
from dfutag.schemas.files import decode_file
from dfutag.schemas.manifest import BUNDLE_FORMAT, Manifest

SHIPPED = ("email", "swda")


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    arrays: dict[str, NDArray[Any]]

    @cached_property
    def version(self) -> str:
        """The name and a hash of the content, as in `email@3f9c1a`."""
        digest = xxh3_64(self.manifest.model_dump_json().encode())
        for name in sorted(self.arrays):
            digest.update(np.ascontiguousarray(self.arrays[name]).data)
        return f"{self.manifest.name}@{digest.hexdigest()[:6]}"

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(folder / "arrays.npz", allow_pickle=False, **self.arrays)
        (folder / "manifest.json").write_text(self.manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")


def read_bundle(name_or_folder: str, shape_for: Callable[[object], type[Manifest]]) -> Bundle:
    """`shape_for` gives the shape of the manifests of the learner that it is told."""
    folder = Path(str(files("dfutag_models") / name_or_folder) if name_or_folder in SHIPPED else name_or_folder)
    if not (folder / "manifest.json").is_file():
        raise DfutagError(
            f"{name_or_folder} is not a model: give {' or '.join(SHIPPED)}, or a folder made by dfutag train."
        )
    try:
        fields = json.loads(decode_file(folder / "manifest.json"))
        if not isinstance(fields, dict):
            raise ValueError("its manifest is not a JSON object")
        if fields.get("format_version") != BUNDLE_FORMAT:
            raise DfutagError(
                f"{folder} is in bundle format {fields.get('format_version')} but this release reads format "
                f"{BUNDLE_FORMAT}. Upgrade dfutag, or train the model again."
            )
        with (folder / "arrays.npz").open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return Bundle(shape_for(fields.get("learner")).model_validate(fields), dict(arrays))
    except (ValueError, OSError, EOFError, BadZipFile, zlib.error) as error:
        cause = describe(error) if isinstance(error, ValidationError) else error
        raise DfutagError(f"The model in {folder} is damaged ({cause}). Copy or train it again.") from None
