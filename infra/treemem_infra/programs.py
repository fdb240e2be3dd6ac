"""Finds or fetches the servers: Kafka from the Maven repository, the others from conda-forge."""

import os
import re
import shutil
import ssl
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.progress import Progress

from treemem_infra.downloads import cached_download
from treemem_schemas.errors import Unavailable

_HERE = Path(__file__).parent
_POSTGRES, _VALKEY = ["postgresql 18.*", "pgvector >=0.8"], ["valkey-server >=8"]
_JAVA = ["openjdk >=17,<26", "maven 3.*"]
_OLDEST_JAVA = 17
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_console = Console(stderr=True, highlight=False)


class Programs:
    """Each is fetched when it is first asked for."""

    @cached_property
    def postgres(self) -> Path:
        return conda_prefix("postgres", "Postgres and pgvector", _POSTGRES) / "bin"

    @cached_property
    def valkey(self) -> Path:
        return conda_prefix("valkey", "Valkey", _VALKEY) / "bin/valkey-server"

    @cached_property
    def _java_and_jars(self) -> tuple[Path, Path]:
        java = _system_java() or _conda_java()
        return java, kafka_jars(java)

    def kafka(self, main_class: str, *options: str) -> list[str]:
        java, jars = self._java_and_jars
        return [str(java), *options, "-cp", str(jars / "*"), main_class]


def fetch_programs(embedded: bool = False) -> Programs:
    """Fetches all that a stack needs."""
    programs = Programs()
    for name in ["postgres", *([] if embedded else ["_java_and_jars", "valkey"])]:
        getattr(programs, name)
    return programs


def kafka_download_error() -> str | None:
    """Tries to fetch it."""
    try:
        Programs().kafka("kafka.Kafka")
    except Unavailable as error:
        return str(error)
    return None


def kafka_jars(java: Path) -> Path:
    pins = (_HERE / "kafka.sha256").read_text()
    return cached_download("kafka", [pins], lambda folder: _fetch_jars(folder, java, pins))


def conda_prefix(name: str, what: str, specs: Sequence[str]) -> Path:
    def fetch(prefix: Path) -> None:
        _console.print(f"Downloading {what}, once")
        with TemporaryDirectory(dir=prefix, prefix=".download") as scratch:
            command = [sys.executable, "-P", "-m", "treemem_infra.conda", str(prefix), scratch, *specs]
            done = subprocess.run(command, stdout=subprocess.PIPE, text=True, umask=0o022)
        if done.returncode:
            raise Unavailable(f"cannot download {what} from conda-forge: {done.stdout.strip()[-500:]}")

    return cached_download(name, specs, fetch)


def _conda_java() -> Path:
    return conda_prefix("java", "Java and Maven", _JAVA) / "lib/jvm/bin/java"


def _system_java() -> Path | None:
    """macOS has a `java` even without Java, so it has to answer."""
    if not (found := shutil.which("java")):
        return None
    said = subprocess.run([found, "-version"], capture_output=True, text=True)
    version = re.search(r'version "(\d+)', said.stderr)
    return Path(found) if version and int(version[1]) >= _OLDEST_JAVA else None


def _maven(java: Path, scratch: Path) -> tuple[str, dict[str, str]]:
    """Maven's command and environment. The machine's own knows its mirrors and certificates."""
    if java == _system_java() and (found := shutil.which("mvn")):
        return found, dict(os.environ)
    java = _conda_java()
    environment = dict(os.environ, JAVA_HOME=str(java.parents[1]))
    if bundle := ssl.get_default_verify_paths().cafile:
        # A fresh Java would refuse a proxy or mirror that the rest of this machine trusts.
        store = scratch / "trusted.jks"
        subprocess.run([java, _HERE / "Trust.java", bundle, store], capture_output=True)
        if store.exists():
            environment["JAVA_TOOL_OPTIONS"] = f'"-Djavax.net.ssl.trustStore={store}"'
    return str(java.parents[3] / "bin/mvn"), environment


def _fetch_jars(folder: Path, java: Path, pins: str) -> None:
    wanted = {name: digest for digest, name in map(str.split, pins.splitlines())}
    with TemporaryDirectory(dir=folder, prefix=".download") as name:
        scratch = Path(name)
        maven, environment = _maven(java, scratch)
        shutil.copy(_HERE / "pom.xml", scratch)
        places = [f"-Dmaven.repo.local={scratch / 'repository'}", f"-DoutputDirectory={folder}"]
        command = [maven, "--batch-mode", "--strict-checksums", *places, _COPY_JARS]
        _console.print("Downloading Apache Kafka, once")
        errors = []
        with (
            Progress(console=_console, transient=True, disable=not _console.is_terminal) as progress,
            subprocess.Popen(
                command,
                cwd=scratch,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            ) as running,
        ):
            bar = progress.add_task("Kafka's jars", total=len(wanted))
            for line in running.stdout or ():
                if "Downloaded from" in line and line.rpartition(" (")[0].rpartition("/")[2] in wanted:
                    progress.advance(bar)
                elif not line.startswith(("[INFO]", "[WARN", "Picked up")):
                    errors.append(line.strip())
    if running.returncode:
        raise Unavailable(f"cannot download Kafka from the Maven repository: {' '.join(errors)[:500]}")
    check_jars(folder, wanted)


def check_jars(folder: Path, wanted: dict[str, str]) -> None:
    found = {jar.name: sha256(jar.read_bytes()).hexdigest() for jar in folder.glob("*.jar")}
    if wrong := sorted(name for name in wanted.keys() | found.keys() if wanted.get(name) != found.get(name)):
        raise Unavailable(f"the download of {wrong[0]} does not match its pinned SHA-256, so it is not run")
