"""A stack's folder: its data, its logs, and the ports and passwords that it keeps between runs."""

import os
import random
import shutil
import socket
from base64 import urlsafe_b64encode
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from secrets import token_bytes, token_hex
from typing import Any, Self

import orjson
import platformdirs
from filelock import FileLock

from treemem_infra.downloads import is_root, make_folder
from treemem_schemas.errors import InvalidInput, NotFound

HOST = "127.0.0.1"
# Below the ports that the system lends to outgoing connections, which could take one during a restart.
_PORTS = range(20000, 32000)
_START_LOCK = "start.lock"


def system_folder() -> Path:
    return Path("/var/lib/treemem") if is_root() else platformdirs.user_data_path("treemem")


def default_folder() -> Path:
    return (system_folder() / "stack").resolve()


def stack_folder(given: str | None) -> Path:
    return Path(given or os.environ.get("TREEMEM_DIR") or default_folder()).expanduser().resolve()


def start_lock(folder: Path) -> FileLock:
    """Held while a stack starts, so that of several programs one starts it and the rest join."""
    if not (folder / "stack.json").exists():
        _require_empty(folder)
    return FileLock(folder / _START_LOCK)


def _require_empty(folder: Path) -> None:
    if any(make_folder(folder, 0o711).iterdir()) and not (folder / _START_LOCK).exists():
        raise InvalidInput(f"{folder} holds other files; give the stack a folder of its own")


def write_private(file: Path, content: bytes) -> Path:
    """Replaces a file in one step, readable by its owner alone."""
    draft = file.with_name(f"{file.name}.draft")
    with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
        out.write(content)
        out.flush()
        os.fsync(out.fileno())
    return draft.replace(file)


def free_port(taken: Iterable[int] = ()) -> int:
    return next(port for port in random.sample(_PORTS, 1000) if port not in taken and _is_free(port))


def cluster_id() -> str:
    """Starts with a letter, since Kafka's tools would take a leading dash for an option."""
    return urlsafe_b64encode(b"\xb6" + token_bytes(15)).decode().rstrip("=")


@dataclass
class StackConfig:
    cluster_id: str = field(default_factory=cluster_id)
    postgres_password: str = field(default_factory=token_hex)
    valkey_password: str = field(default_factory=token_hex)
    secret: str = field(default_factory=token_hex)
    ports: dict[str, int] = field(default_factory=dict)
    # Where its log is, once it has one: `kafka`, `embedded`, or `moving` from that to Kafka.
    mode: str | None = None


@dataclass
class Stack:
    folder: Path
    config: StackConfig = field(repr=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        file = folder / "stack.json"
        try:
            kept: dict[str, Any] = orjson.loads(file.read_bytes())
            return cls(folder, StackConfig(**kept))
        except (FileNotFoundError, NotADirectoryError):
            raise NotFound(f"there is no stack in {folder}; `treemem up` makes one") from None
        except OSError as error:
            raise InvalidInput(f"cannot read {file}: {error.strerror}") from None
        except (ValueError, TypeError):
            raise InvalidInput(f"{file} is damaged; it holds the stack's ports and passwords") from None

    @classmethod
    def load_or_create(cls, folder: Path) -> Self:
        try:
            return cls.load(folder)
        except NotFound:
            _require_empty(folder)
        stack = cls(folder, StackConfig())
        stack._save()
        return stack

    def choose_ports(self, names: Iterable[str]) -> None:
        """Keeps each port from the last run, unless something else has taken it."""
        ports = self.config.ports
        for name in names:
            if name not in ports or not _is_free(ports[name]):
                ports[name] = free_port(ports.values())
        self._save()

    def address(self, name: str) -> str:
        return f"{HOST}:{self.config.ports[name]}"

    def set_mode(self, mode: str) -> None:
        self.config.mode = mode
        self._save()

    @property
    def embedded_log(self) -> Path:
        return self.folder / "log" / "log.sqlite"

    def environment(self, embedded: bool | None = None) -> dict[str, str]:
        """By default, for the mode that it is in."""
        kept = self.config
        if kept.mode == "embedded" if embedded is None else embedded:
            log = {"TREEMEM_EMBEDDED_LOG": str(self.embedded_log)}
        else:
            valkey = f"redis://:{kept.valkey_password}@{self.address('valkey')}/0"
            log = {"TREEMEM_KAFKA": self.address("kafka"), "TREEMEM_VALKEY_URL": valkey}
        return {
            "TREEMEM_DIR": str(self.folder),
            "TREEMEM_URL": f"http://{self.address('api')}",
            **log,
            "TREEMEM_DATABASE_URL": (
                f"postgresql://treemem:{kept.postgres_password}@{self.address('postgres')}/postgres"
            ),
            "TREEMEM_SECRET": kept.secret,
            "TREEMEM_ARCHIVE": str(self.folder / "archive"),
        }

    def private_folder(self, name: str) -> Path:
        return make_folder(self.folder / name, 0o700)

    def log_file(self, name: str) -> Path:
        return self.private_folder("logs") / f"{name}.log"

    @property
    def external_postgres_folder(self) -> Path:
        """For Postgres, when it runs as a user who cannot enter `folder`. A copy of a stack gets its own."""
        name = sha256(os.fsencode(self.folder) + self.config.cluster_id.encode()).hexdigest()[:16]
        return system_folder() / "postgres" / name

    def wipe(self) -> None:
        for folder in (self.external_postgres_folder, self.folder):
            if folder.exists():
                shutil.rmtree(folder)

    def _save(self) -> None:
        write_private(
            self.folder / "stack.json", orjson.dumps(asdict(self.config), option=orjson.OPT_INDENT_2)
        )


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
