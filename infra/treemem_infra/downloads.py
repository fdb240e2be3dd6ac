"""A cache of downloads, shared by all of a user's stacks."""

import os
import shutil
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path

import platformdirs
from filelock import FileLock

from treemem_schemas.errors import InvalidInput

_MARK = ".complete"


def is_root() -> bool:
    return os.geteuid() == 0


def cache_folder() -> Path:
    """Root's home is closed to the user that Postgres runs as, so root's cache is the system's."""
    usual = platformdirs.site_cache_path if is_root() else platformdirs.user_cache_path
    return Path(os.environ.get("TREEMEM_CACHE_DIR") or usual("treemem")).expanduser().resolve()


def make_folder(folder: Path, mode: int = 0o755) -> Path:
    """Makes what is missing of a path, whatever the umask, and leaves existing folders as they are."""
    try:
        for missing in [step for step in [*reversed(folder.parents), folder] if not step.is_dir()]:
            missing.mkdir(exist_ok=True)
            missing.chmod(mode if missing == folder else 0o755)
    except OSError as error:
        raise InvalidInput(f"cannot make the folder {folder}: {error.strerror}") from None
    return folder


def cached_download(name: str, recipe: Iterable[str], fetch: Callable[[Path], None]) -> Path:
    """The folder that `fetch` has filled. Only a marked one counts, so an interrupted fetch is redone.

    It is filled in place, since installed programs remember their path. A new recipe gets a new folder.
    """
    folder = make_folder(cache_folder()) / f"{name}-{sha256(' '.join(recipe).encode()).hexdigest()[:12]}"
    if not (folder / _MARK).exists():
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / _MARK).exists():
                shutil.rmtree(folder, ignore_errors=True)
                fetch(make_folder(folder))
                (folder / _MARK).touch()
    return folder
