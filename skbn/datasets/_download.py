"""Published files: downloaded once, checked and cached."""

from __future__ import annotations

import hashlib
import http.client
import os
import urllib.request
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sklearn.datasets import get_data_home

from skbn._formats.disk import FilePath, replacing

_BASE_URL = "https://raw.githubusercontent.com"
_MAX_BYTES = 2**24
_TIMEOUT_SECONDS = 60


class Published(NamedTuple):
    address: str  # below the base address: owner/repository/commit/path
    sha256: str

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


@dataclass(frozen=True)
class Cache:
    """The arguments that every ``fetch`` function takes."""

    data_home: FilePath | None
    download_if_missing: bool
    base_url: str | None

    def fetch(self, file: Published) -> Path:
        """The path of a true copy of the file. A damaged copy counts as missing."""
        path = Path(get_data_home(self.data_home), "skbn", PurePosixPath(file.address).name)
        if path.exists() and file.matches(path.read_bytes()):
            return path
        if not self.download_if_missing:
            raise OSError(f"{path} is missing or damaged, and download_if_missing is False.")
        content = self._download(file)
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(content)
        return path

    def _download(self, file: Published) -> bytes:
        base = self.base_url or os.environ.get("SKBN_DATA_URL") or _BASE_URL
        url = f"{base.rstrip('/')}/{file.address}"
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                content: bytes = response.read(_MAX_BYTES)
        except (OSError, http.client.HTTPException) as error:
            raise OSError(
                f"Cannot download {url}: {error}. To use a mirror, pass base_url or set "
                "SKBN_DATA_URL."
            ) from error
        if not file.matches(content):
            raise OSError(f"{url} is not the published file: its SHA-256 is not {file.sha256}.")
        return content
