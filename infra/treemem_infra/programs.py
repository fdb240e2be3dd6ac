"""Finds or downloads the servers' programs: Kafka from the Maven repository, the others from conda-forge."""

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

_PACKAGE_FOLDER = Path(__file__).parent
_POSTGRES_SPECS = ["postgresql 18.*", "pgvector >=0.8"]
_VALKEY_SPECS = ["valkey-server >=8"]
_JAVA_SPECS = ["openjdk >=17,<26", "maven 3.*"]
_MIN_JAVA_VERSION = 17
_COPY_JARS_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_console = Console(stderr=True, highlight=False)


class Programs:
    """Locates the servers' programs. Each is downloaded when it is first asked for, unless it is cached."""

    @cached_property
    def postgres(self) -> Path:
        """Returns the folder of Postgres's executables."""
        return conda_prefix("postgres", "Postgres and pgvector", _POSTGRES_SPECS) / "bin"

    @cached_property
    def valkey(self) -> Path:
        """Returns Valkey's executable."""
        return conda_prefix("valkey", "Valkey", _VALKEY_SPECS) / "bin/valkey-server"

    @cached_property
    def java_and_jars(self) -> tuple[Path, Path]:
        """Returns Java, preferring the machine's own if it is recent, and the folder of Kafka's jars."""
        java = _system_java() or _conda_java()
        pins = (_PACKAGE_FOLDER / "kafka.sha256").read_text()
        return java, cached_download("kafka", [pins], lambda folder: _fetch_jars(folder, java, pins))

    def kafka(self, main_class: str, *java_options: str) -> list[str]:
        """Returns the command that runs one of Kafka's main classes."""
        java, jars = self.java_and_jars
        return [str(java), *java_options, "-cp", str(jars / "*"), main_class]


def fetch_programs(embedded: bool = False) -> Programs:
    """Downloads every program that a stack needs. An embedded stack needs only Postgres."""
    programs = Programs()
    _ = programs.postgres
    if not embedded:
        _ = programs.java_and_jars, programs.valkey
    return programs


def kafka_download_error() -> str | None:
    """Tries to download Kafka. Returns the reason if that fails, and otherwise None."""
    try:
        _ = Programs().java_and_jars
    except Unavailable as error:
        return str(error)
    return None


def conda_prefix(name: str, description: str, specs: Sequence[str]) -> Path:
    """Installs conda-forge packages in a folder of the cache, unless that is done, and returns it.

    `name` is part of the folder's name, and `description` appears in messages.
    """

    def install(prefix: Path) -> None:
        _console.print(f"Downloading {description}, once")
        with TemporaryDirectory(dir=prefix, prefix=".download") as scratch:
            command = [sys.executable, "-P", "-m", "treemem_infra.conda", str(prefix), scratch, *specs]
            result = subprocess.run(command, stdout=subprocess.PIPE, text=True, umask=0o022)
        if result.returncode:
            cause = result.stdout.strip()[-500:]
            raise Unavailable(f"cannot download {description} from conda-forge: {cause}")

    return cached_download(name, specs, install)


def _conda_java() -> Path:
    return conda_prefix("java", "Java and Maven", _JAVA_SPECS) / "lib/jvm/bin/java"


def _system_java() -> Path | None:
    """Returns the `java` on the PATH if it reports a recent enough version.

    Finding the file is not enough, because macOS has a `java` command even when Java is not installed.
    """
    if not (java := shutil.which("java")):
        return None
    result = subprocess.run([java, "-version"], capture_output=True, text=True)
    version = re.search(r'version "(\d+)', result.stderr)
    return Path(java) if version and int(version[1]) >= _MIN_JAVA_VERSION else None


def _maven(java: Path, scratch: Path) -> tuple[str, dict[str, str]]:
    """Returns Maven's executable, and the environment to run it in.

    The machine's own Maven is preferred, because it already knows the local mirrors and certificates.
    """
    if java == _system_java() and (system_maven := shutil.which("mvn")):
        return system_maven, dict(os.environ)
    java = _conda_java()
    environment = dict(os.environ, JAVA_HOME=str(java.parents[1]))
    if ca_bundle := ssl.get_default_verify_paths().cafile:
        # A freshly downloaded Java would refuse a proxy or mirror that the rest of the machine trusts.
        trust_store = scratch / "trusted.jks"
        subprocess.run([java, _PACKAGE_FOLDER / "Trust.java", ca_bundle, trust_store], capture_output=True)
        if trust_store.exists():
            environment["JAVA_TOOL_OPTIONS"] = f'"-Djavax.net.ssl.trustStore={trust_store}"'
    return str(java.parents[3] / "bin/mvn"), environment


def _fetch_jars(folder: Path, java: Path, pins: str) -> None:
    """Downloads Kafka's jars into `folder`, and checks them against `pins`, a `sha256sum` listing."""
    pinned_hashes = {name: digest for digest, name in map(str.split, pins.splitlines())}
    with TemporaryDirectory(dir=folder, prefix=".download") as scratch_name:
        scratch = Path(scratch_name)
        maven, environment = _maven(java, scratch)
        shutil.copy(_PACKAGE_FOLDER / "pom.xml", scratch)
        folders = [f"-Dmaven.repo.local={scratch / 'repository'}", f"-DoutputDirectory={folder}"]
        command = [maven, "--batch-mode", "--strict-checksums", *folders, _COPY_JARS_GOAL]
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
            ) as process,
        ):
            bar = progress.add_task("Kafka's jars", total=len(pinned_hashes))
            for line in process.stdout or ():
                # Maven reports each file as "Downloaded from <repository>: <url> (<size> at <speed>)".
                if "Downloaded from" in line and line.rpartition(" (")[0].rpartition("/")[2] in pinned_hashes:
                    progress.advance(bar)
                elif not line.startswith(("[INFO]", "[WARN", "Picked up")):
                    errors.append(line.strip())
    if process.returncode:
        raise Unavailable(f"cannot download Kafka from the Maven repository: {' '.join(errors)[:500]}")
    check_jars(folder, pinned_hashes)


def check_jars(folder: Path, pinned_hashes: dict[str, str]) -> None:
    """Raises `Unavailable` unless the folder holds exactly the pinned jars, each with its pinned SHA-256."""
    hashes = {jar.name: sha256(jar.read_bytes()).hexdigest() for jar in folder.glob("*.jar")}
    for name in sorted(pinned_hashes.keys() | hashes.keys()):
        if pinned_hashes.get(name) != hashes.get(name):
            raise Unavailable(f"the download of {name} does not match its pinned SHA-256, so it is not run")
