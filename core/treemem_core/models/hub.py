"""Finds a model's files in a folder or on the Hugging Face Hub, and downloads those that are needed."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from huggingface_hub import constants, hf_hub_download, model_info, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from treemem_schemas.errors import Unavailable

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
_TIMEOUT_SECONDS = 10


def cache_folder() -> Path:
    """Returns the folder for what treemem derives from models. It is `assets/treemem` in `HF_HOME`."""
    return Path(constants.HF_ASSETS_CACHE) / "treemem"


class DownloadError(Unavailable):
    """A model could not be downloaded."""

    @classmethod
    def explain(cls, name: str, error: Exception) -> "DownloadError":
        """Returns an error that names the model, the cause and the way out."""
        while isinstance(error, FileNotFoundError) and isinstance(error.__cause__, Exception):
            error = error.__cause__  # the library reports a failed request as a file missing from its cache
        way_out = "Set HF_ENDPOINT to a mirror of the Hugging Face Hub, or name a folder that holds the model"
        if isinstance(error, HfHubHTTPError):
            cause = f"the Hub answered with status {error.response.status_code}"
            if error.response.status_code in (401, 403, 404):
                way_out = f"Check the name, and HF_TOKEN if the model is private. {way_out}"
        elif isinstance(error, HFValidationError):
            cause, way_out = "that is neither a folder nor a name on the Hub", "Check the name"
        elif isinstance(error, OSError) and error.strerror:
            cause = f"{error.strerror} in {constants.HF_HUB_CACHE}"
            way_out = "Set HF_HOME to a writable folder with free space"
        else:
            cause = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
        return cls(f"cannot download the model {name}: {cause}. {way_out}")


def list_hub_files(name: str, revision: str | None = None) -> list[str]:
    """Asks the Hub for a model's files. It makes one attempt, and raises `DownloadError` if that fails."""
    try:
        info = model_info(name, revision=revision, timeout=_TIMEOUT_SECONDS)
    except Exception as error:
        raise DownloadError.explain(name, error) from error
    return [file.rfilename for file in info.siblings or []]


def _list_folder(folder: Path) -> list[str]:
    """Lists the files in a folder and in its subfolders, which is as deep as a model's files go."""
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return [path.relative_to(folder).as_posix() for path in paths if path.is_file()]


class ModelFiles:
    """The files of one model.

    Only the Hub's list says whether a model has a file, so a failed download is never taken for a missing
    file. The list is saved, and a model that has been downloaded loads without the network.
    """

    def __init__(self, name: str, weight_patterns: Sequence[str]) -> None:
        """Lists the model's files, or raises `Unavailable`.

        `name` is a folder or a name on the Hub. A copy that another program downloaded has no saved list. It
        is used as it is while the Hub cannot be reached, if it has a file that matches `weight_patterns`.
        """
        self.name = name
        self._on_hub = not Path(name).is_dir()
        self._hub_answered = False
        if not self._on_hub:
            self._folder: Path | None = Path(name)
            self.names = _list_folder(Path(name))
        elif name.startswith(("/", ".", "~")):
            raise Unavailable(f"cannot load the model {name}: there is no such folder")
        else:
            self._folder = self._cached_snapshot()
            self.names = self._saved_list() or self._fresh_list(weight_patterns)

    def is_on_disk(self, file: str) -> bool:
        """Returns whether a file can be had without a download."""
        return self._folder is not None and (self._folder / file).exists()

    def fetch(self, file: str) -> Path:
        """Returns the path of one of `names`, which is downloaded if need be. Raises `DownloadError`."""
        if self._folder and self.is_on_disk(file):
            return self._folder / file
        if not self._hub_answered:
            self._ask_hub()  # this fails at once if the Hub is down, whereas a download keeps trying
        try:
            path = Path(hf_hub_download(self.name, file, revision=self._revision))
        except Exception as error:
            raise DownloadError.explain(self.name, error) from error
        self._folder = path.parents[file.count("/")]
        self._save_list(self.names)
        return path

    def read_json(self, file: str) -> Any:
        """Returns the content of a JSON file, or an empty dictionary if the model has no such file."""
        try:
            return orjson.loads(self.fetch(file).read_bytes()) if file in self.names else {}
        except orjson.JSONDecodeError as error:
            raise ValueError(f"{file} is not valid JSON: {error}") from None

    def version(self, file: str) -> str:
        """Returns a text that changes whenever a file does, without reading the file."""
        path = self.fetch(file)
        if self._on_hub:
            return f"{self.name} {self._revision} {file}"
        return f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"

    @property
    def _revision(self) -> str | None:
        """The commit that earlier files came from. Later files come from the same one."""
        return self._folder.name if self._folder else None

    @property
    def _list_file(self) -> Path:
        return cache_folder() / "lists" / self.name / f"{self._revision}.json"

    def _cached_snapshot(self) -> Path | None:
        for file in (CONFIG_FILE, TOKENIZER_FILE):
            try:
                cached = try_to_load_from_cache(self.name, file)
            except (HFValidationError, OSError) as error:
                raise DownloadError.explain(self.name, error) from error
            if isinstance(cached, str):
                return Path(cached).parent
        return None

    def _saved_list(self) -> list[str]:
        try:
            return list(orjson.loads(self._list_file.read_bytes()))
        except (OSError, orjson.JSONDecodeError):
            return []

    def _fresh_list(self, weight_patterns: Sequence[str]) -> list[str]:
        try:
            return self._ask_hub()
        except DownloadError:
            if self._folder and any(any(self._folder.glob(pattern)) for pattern in weight_patterns):
                return _list_folder(self._folder)
            raise

    def _ask_hub(self) -> list[str]:
        names = list_hub_files(self.name, self._revision)
        self._hub_answered = True
        self._save_list(names)
        return names

    def _save_list(self, names: list[str]) -> None:
        if self._revision:
            with suppress(OSError):  # a read-only cache costs only a request at each start
                self._list_file.parent.mkdir(parents=True, exist_ok=True)
                self._list_file.write_bytes(orjson.dumps(names))
