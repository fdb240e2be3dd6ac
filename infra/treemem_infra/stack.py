"""Manages a stack's folder, which holds its data, its logs, and the ports and passwords that it reuses."""

import os
import random
import shutil
import socket
from base64 import urlsafe_b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from secrets import token_bytes, token_hex
from typing import Self

import orjson
import platformdirs
from filelock import FileLock

from treemem_infra.downloads import is_root, make_folder
from treemem_schemas.errors import InvalidInput, NotFound

HOST = "127.0.0.1"
# These lie below the ephemeral ports, so no outgoing connection takes one while its server restarts.
_PORT_RANGE = range(20000, 32000)
_CONFIG_FILE = "stack.json"
_START_LOCK_FILE = "start.lock"


def _data_folder() -> Path:
    """Returns where treemem keeps data by default: the user's data folder, or the system's for root."""
    return Path("/var/lib/treemem") if is_root() else platformdirs.user_data_path("treemem")


def default_folder() -> Path:
    """Returns the stack's folder for when neither `--dir` nor `TREEMEM_DIR` names one."""
    return (_data_folder() / "stack").resolve()


def stack_folder(dir_option: str | None) -> Path:
    """Returns the stack's folder: the one that `--dir` names, or else `TREEMEM_DIR`, or else the default."""
    return Path(dir_option or os.environ.get("TREEMEM_DIR") or default_folder()).expanduser().resolve()


def start_lock(folder: Path) -> FileLock:
    """Returns the lock to take while starting a stack, so that one program starts it and the others join."""
    if not (folder / _CONFIG_FILE).exists():
        _prepare_empty_folder(folder)
    return FileLock(folder / _START_LOCK_FILE)


def _prepare_empty_folder(folder: Path) -> None:
    """Creates the folder for a new stack. Refuses one with unrelated files, which `--wipe` would delete."""
    if any(make_folder(folder, 0o711).iterdir()) and not (folder / _START_LOCK_FILE).exists():
        raise InvalidInput(f"{folder} holds other files; give the stack a folder of its own")


def write_private(file: Path, content: bytes) -> Path:
    """Writes or replaces a file atomically, so that only its owner can read it. Returns the file."""
    draft = file.with_name(f"{file.name}.draft")
    with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        output.write(content)
        output.flush()
        os.fsync(output.fileno())
    return draft.replace(file)


def free_port(taken: Iterable[int] = ()) -> int:
    """Returns a random port on loopback that nothing listens on, and that is not in `taken`."""
    return next(port for port in random.sample(_PORT_RANGE, 1000) if port not in taken and _is_free(port))


def _new_cluster_id() -> str:
    """Returns a random Kafka cluster id. It starts with a letter, as a dash would look like an option."""
    return urlsafe_b64encode(b"\xb6" + token_bytes(15)).decode().rstrip("=")


@dataclass
class StackConfig:
    """Holds what a stack reuses from one run to the next. `stack.json` stores these fields by name."""

    cluster_id: str = field(default_factory=_new_cluster_id)
    postgres_password: str = field(default_factory=token_hex)
    valkey_password: str = field(default_factory=token_hex)
    secret: str = field(default_factory=token_hex)
    """The key that signs the API's tokens."""
    ports: dict[str, int] = field(default_factory=dict)
    mode: str | None = None
    """Where the log is: `kafka`, `embedded`, or `moving` from one to the other. None before any run."""
    other_databases: list[str] = field(default_factory=list)
    """The names of the databases beside the main one. Each is a Postgres server of its own."""


@dataclass
class Stack:
    """Represents one local stack, whether or not it is running."""

    folder: Path
    config: StackConfig = field(repr=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Opens the stack in a folder. Raises `NotFound` if there is none."""
        file = folder / _CONFIG_FILE
        try:
            return cls(folder, StackConfig(**orjson.loads(file.read_bytes())))
        except (FileNotFoundError, NotADirectoryError):
            raise NotFound(f"there is no stack in {folder}; `treemem up` makes one") from None
        except OSError as error:
            raise InvalidInput(f"cannot read {file}: {error.strerror}") from None
        except (ValueError, TypeError):
            raise InvalidInput(f"{file} is damaged; it holds the stack's ports and passwords") from None

    @classmethod
    def load_or_create(cls, folder: Path) -> Self:
        """Opens the stack in a folder, or creates one there with new passwords."""
        try:
            return cls.load(folder)
        except NotFound:
            _prepare_empty_folder(folder)
        stack = cls(folder, StackConfig())
        stack._save()
        return stack

    def choose_ports(self, names: Iterable[str]) -> None:
        """Gives each named service a port: the one from its last run, unless something else has taken it."""
        ports = self.config.ports
        for name in names:
            if name not in ports or not _is_free(ports[name]):
                ports[name] = free_port(ports.values())
        self._save()

    def address(self, name: str) -> str:
        """Returns a service's `host:port`."""
        return f"{HOST}:{self.config.ports[name]}"

    def set_mode(self, mode: str) -> None:
        """Records where the log is kept; see `StackConfig.mode`."""
        self.config.mode = mode
        self._save()

    def add_databases(self, count: int) -> None:
        """Gives the stack a second database if `count` is 2. It is never taken away again."""
        if count > len(self.postgres_services):
            self.config.other_databases = ["second"]
            self._save()

    @property
    def postgres_services(self) -> dict[str, str | None]:
        """Returns the name of each Postgres service, with that of its database unless it is the main one."""
        return {"postgres": None} | {f"postgres-{name}": name for name in self.config.other_databases}

    def database_url(self, name: str | None = None) -> str:
        """Returns the address of the main database, or of the one with this name."""
        address = self.address(f"postgres-{name}" if name else "postgres")
        return f"postgresql://treemem:{self.config.postgres_password}@{address}/postgres"

    @property
    def embedded_log(self) -> Path:
        """Returns the SQLite file that holds the log in embedded mode."""
        return self.folder / "log" / "log.sqlite"

    def environment(self, embedded: bool | None = None) -> dict[str, str]:
        """Returns the `TREEMEM_*` variables that point at this stack, by default for its current mode."""
        config = self.config
        if embedded is None:
            embedded = config.mode == "embedded"
        if embedded:
            log_variables = {"TREEMEM_EMBEDDED_LOG": str(self.embedded_log)}
        else:
            valkey_url = f"redis://:{config.valkey_password}@{self.address('valkey')}/0"
            log_variables = {"TREEMEM_KAFKA": self.address("kafka"), "TREEMEM_VALKEY_URL": valkey_url}
        return {
            "TREEMEM_DIR": str(self.folder),
            "TREEMEM_URL": f"http://{self.address('api')}",
            **log_variables,
            "TREEMEM_DATABASE_URL": self.database_url(),
            **{
                f"TREEMEM_DATABASE_{name.upper()}_URL": self.database_url(name)
                for name in config.other_databases
            },
            "TREEMEM_SECRET": config.secret,
            "TREEMEM_ARCHIVE": str(self.folder / "archive"),
        }

    def private_folder(self, name: str) -> Path:
        """Returns a subfolder that only its owner can enter, creating it if needed."""
        return make_folder(self.folder / name, 0o700)

    def log_file(self, name: str) -> Path:
        """Returns the file that collects a service's output."""
        return self.private_folder("logs") / f"{name}.log"

    @property
    def external_postgres_folder(self) -> Path:
        """Returns where Postgres keeps its data if it runs as a user who cannot enter the stack's folder.

        The name depends on the stack's path, so a copy of a stack does not share the original's database.
        """
        name = sha256(os.fsencode(self.folder) + self.config.cluster_id.encode()).hexdigest()[:16]
        return _data_folder() / "postgres" / name

    def wipe(self) -> None:
        """Deletes the stack with all of its data."""
        for folder in (self.external_postgres_folder, self.folder):
            if folder.exists():
                shutil.rmtree(folder)

    def _save(self) -> None:
        write_private(self.folder / _CONFIG_FILE, orjson.dumps(self.config, option=orjson.OPT_INDENT_2))


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
