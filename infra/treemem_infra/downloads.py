"""Manages the cache of downloaded programs, which all of a user's stacks share."""

import os
import shutil
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path

import platformdirs
from filelock import FileLock

from treemem_schemas.errors import InvalidInput

_COMPLETE_MARKER = ".complete"


def is_root() -> bool:
    """Tells whether this process runs as the root user."""
    return os.geteuid() == 0


def cache_folder() -> Path:
    """Returns `TREEMEM_CACHE_DIR`, or else the user's cache folder.

    Root gets the system's cache folder, because Postgres runs as another user, who cannot enter root's home.
    """
    default_path = platformdirs.site_cache_path if is_root() else platformdirs.user_cache_path
    return Path(os.environ.get("TREEMEM_CACHE_DIR") or default_path("treemem")).expanduser().resolve()


def make_folder(folder: Path, mode: int = 0o755) -> Path:
    """Creates a folder with `mode`, and missing parents with 755, whatever the umask. Returns the folder.

    Folders that already exist keep their permissions.
    """
    try:
        for missing in [path for path in [*reversed(folder.parents), folder] if not path.is_dir()]:
            missing.mkdir(exist_ok=True)
            missing.chmod(mode if missing == folder else 0o755)
    except OSError as error:
        raise InvalidInput(f"cannot make the folder {folder}: {error.strerror}") from None
    return folder


def cached_download(name: str, recipe: Iterable[str], fetch: Callable[[Path], None]) -> Path:
    """Returns a folder of the cache, after calling `fetch` to fill it if that has not been done before.

    `recipe` identifies the content, for instance by its versions; a different recipe gets a new folder.
    Installed programs remember their own path, so the folder cannot be filled elsewhere and then renamed.
    Instead a marker file is added once `fetch` returns, and a folder without one is filled afresh.
    """
    recipe_hash = sha256(" ".join(recipe).encode()).hexdigest()[:12]
    folder = make_folder(cache_folder()) / f"{name}-{recipe_hash}"
    marker = folder / _COMPLETE_MARKER
    if not marker.exists():
        with FileLock(folder.with_suffix(".lock")):
            if not marker.exists():  # another process may have finished while this one waited
                shutil.rmtree(folder, ignore_errors=True)
                fetch(make_folder(folder))
                marker.touch()
    return folder
