"""Reads the text in an image with RapidOCR, which the `ocr` extra installs together with its models.

Each image is read in a child process. A damaged or hostile image can then crash its reader, or run it out
of time or memory, and the worker goes on.
"""

import resource
import signal
import subprocess
import sys
from collections.abc import Iterator
from importlib.resources import files
from importlib.util import find_spec
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

from treemem_schemas.errors import InvalidInput, Unavailable
from treemem_schemas.limits import MIB

if TYPE_CHECKING:
    from PIL.Image import Image

CPU_SECONDS = 60
"""The processor time that an image may take. One that needs more is given up."""
DEADLINE_SECONDS = 300
"""How long a reader may run by the clock. Only a busy machine takes this long, so that is tried again."""
MAX_PIXELS = 40_000_000
_MAX_MEMORY_BYTES = 3072 * MIB
# Pillow opens many more formats, and runs other programs for some of them.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
# A wider image is scaled down to this width, and a taller one is then cut off at this height.
_MAX_WIDTH_PIXELS = 2000
_MAX_HEIGHT_PIXELS = 16_000
_MIN_SIDE_PIXELS = 64
# The detector overlooks a lone line of small text in a large area, so an image is read in strips.
_STRIP_PIXELS = 560
# A strip reaches this far into its neighbours, so that it holds the whole of a line whose middle it has.
_MARGIN_PIXELS = 64
_EXIT_NOT_LOADED = 3


class _Piece(NamedTuple):
    """A run of text, and where it lies in the image."""

    middle: float
    left: float
    height: float
    text: str


def is_installed() -> bool:
    """Returns whether the `ocr` extra is installed."""
    return find_spec("rapidocr") is not None


def read_text(image: bytes) -> str:
    """Returns the text in an image, with a line for each row of it. It blocks.

    Raises:
        InvalidInput: This image cannot be read.
        Unavailable: RapidOCR cannot be loaded, or the machine is too busy.
    """
    command = [sys.executable, "-P", "-m", __name__, str(CPU_SECONDS)]
    try:
        child = subprocess.run(command, input=image, capture_output=True, timeout=DEADLINE_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unavailable(f"an image's reader did not finish in {DEADLINE_SECONDS} seconds") from None
    if child.returncode == -signal.SIGPROF:
        raise InvalidInput(f"the image took over {CPU_SECONDS} seconds of processor time")
    output = child.stdout.decode()
    if child.returncode == _EXIT_NOT_LOADED:
        raise Unavailable(f"RapidOCR cannot be loaded: {output}")
    if child.returncode:
        raise InvalidInput(output or "the image's reader crashed or ran out of memory")
    return output


def _load_engine() -> Any:
    """Loads the models in RapidOCR's package. Given no path, it would download any that it found missing."""
    from rapidocr import RapidOCR

    models = [str(file) for file in (files("rapidocr") / "models").iterdir()]
    (detector,) = [path for path in models if "_det_" in path.rpartition("/")[2]]
    (recogniser,) = [path for path in models if "_rec_" in path.rpartition("/")[2]]
    return RapidOCR(
        params={
            "Det.model_path": detector,
            "Rec.model_path": recogniser,
            "Global.use_cls": False,  # which would look for text that is upside down
            # By default a narrow image is scaled up, to a length that has no bound.
            "Det.limit_type": "max",
            "Det.limit_side_len": _MAX_WIDTH_PIXELS,
            # The default thresholds miss small text. The recogniser drops what turns out to be no text.
            "Det.thresh": 0.2,
            "Det.box_thresh": 0.3,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        }
    )


def _open_image(data: bytes) -> "Image":
    """Decodes an image, and returns it upright, without transparency, and within the bounds."""
    from PIL import Image, ImageOps, ImageStat

    Image.MAX_IMAGE_PIXELS = None  # the check below takes its place
    try:
        opened = Image.open(BytesIO(data), formats=_FORMATS)
        if (pixels := opened.width * opened.height) > MAX_PIXELS:
            raise InvalidInput(f"the image has {pixels} pixels, over the limit of {MAX_PIXELS}")
        image = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, SyntaxError):
        raise InvalidInput(f"the image is damaged, or is none of {', '.join(_FORMATS)}") from None
    image.thumbnail((_MAX_WIDTH_PIXELS, image.height))
    image = image.crop((0, 0, image.width, min(image.height, _MAX_HEIGHT_PIXELS)))
    alpha = image.getchannel("A")
    # Light text on a transparent ground would vanish on white.
    is_light = alpha.getbbox() and ImageStat.Stat(image.convert("L"), alpha).mean[0] > 127
    size = max(image.width, _MIN_SIDE_PIXELS), max(image.height, _MIN_SIDE_PIXELS)
    flat = Image.new("RGB", size, "black" if is_light and alpha.getextrema()[0] == 0 else "white")
    flat.paste(image, mask=alpha)
    return flat


def _pieces(engine: Any, image: "Image") -> Iterator[_Piece]:
    """Yields each run of text once, reading the image in strips from the top."""
    for start in range(0, image.height, _STRIP_PIXELS):
        top = max(0, start - _MARGIN_PIXELS)
        strip = image.crop((0, top, image.width, min(image.height, start + _STRIP_PIXELS + _MARGIN_PIXELS)))
        if not (area := _used_area(strip)):
            continue
        found = engine(strip.crop(area))
        for number, text in enumerate(getattr(found, "txts", None) or ()):
            xs, ys = (found.boxes[number] + (area[0], top + area[1])).T
            if start <= ys.mean() < start + _STRIP_PIXELS:
                yield _Piece(ys.mean(), xs.min(), ys.max() - ys.min(), text)


def _used_area(strip: "Image") -> tuple[int, int, int, int] | None:
    """Returns the box around all that differs from a strip's first pixel, or None if it is blank."""
    from PIL import Image, ImageChops

    ground = Image.new("RGB", strip.size, strip.getpixel((0, 0)))
    if not (box := ImageChops.difference(strip, ground).getbbox()):
        return None
    left, top = max(0, box[0] - _MARGIN_PIXELS), max(0, box[1] - _MARGIN_PIXELS)
    return left, top, min(strip.width, box[2] + _MARGIN_PIXELS), min(strip.height, box[3] + _MARGIN_PIXELS)


def _as_lines(pieces: list[_Piece]) -> str:
    """Joins the pieces of each row, so that a label such as "Password:" stays beside what it labels."""
    rows: list[list[_Piece]] = []
    for piece in sorted(pieces):
        if rows and piece.middle - rows[-1][0].middle < min(piece.height, rows[-1][0].height) / 2:
            rows[-1].append(piece)
        else:
            rows.append([piece])
    return "\n".join(" ".join(piece.text for piece in sorted(row, key=lambda p: p.left)) for row in rows)


def _answer_parent(cpu_seconds: float) -> int:
    """Reads an image from standard input, writes out its text or its fault, and returns the exit status."""
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # its signal ends the process
    if sys.platform == "linux":  # macOS does not enforce this limit
        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        if ceiling == resource.RLIM_INFINITY or ceiling > _MAX_MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, ceiling))
    try:
        engine = _load_engine()
    except (ImportError, OSError, ValueError) as error:
        sys.stdout.buffer.write(str(error).encode())
        return _EXIT_NOT_LOADED
    try:
        image = _open_image(sys.stdin.buffer.read())
    except InvalidInput as error:
        sys.stdout.buffer.write(str(error).encode())
        return 1
    sys.stdout.buffer.write(_as_lines(list(_pieces(engine, image))).encode())
    return 0


if __name__ == "__main__":
    sys.exit(_answer_parent(float(sys.argv[1])))
