"""A model is one ONNX file: a graph with its scaling inside, and a card in its metadata."""

import hashlib
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import msgspec
import onnxruntime as ort

from railcast.errors import ModelError

SHIPPED = Path(__file__).parent / "exported_models"
CARD_KEY = "railcast"
FORMAT = 1


class Card(msgspec.Struct, frozen=True, kw_only=True, tag_field="job"):
    """What every model says about itself. Each job's card adds to it, and tags it with the job."""

    format: int = FORMAT
    structure: str
    trained_on: str  # a sentence for reports; it says so where the data was simulated
    scores: dict[str, float]  # on held-out data


class _Header(msgspec.Struct):
    job: str
    format: int


C = TypeVar("C", bound=Card)


class ModelFile(Generic[C]):
    """An open model: the one at `path`, or else the one that ships for the job."""

    job: ClassVar[str]
    card_type: type[C]

    def __init__(self, path: Path | str | None = None) -> None:
        path = Path(path or SHIPPED / f"{self.job}.onnx")
        try:
            graph = path.read_bytes()
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from error
        try:
            self.session = open_session(graph)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"{path}: not an ONNX model that this release can run") from error
        self.card = self._read_card(path)
        self.identity = f"{self.job}-{hashlib.sha256(graph).hexdigest()[:12]}"

    def _read_card(self, path: Path) -> C:
        text = self.session.get_modelmeta().custom_metadata_map.get(CARD_KEY, "")
        try:
            header = msgspec.json.decode(text, type=_Header)
            if header.job != self.job:
                raise ModelError(f"{path}: a {header.job} model, where a {self.job} one is needed")
            if header.format > FORMAT:
                raise ModelError(
                    f"{path}: model format {header.format} is newer than this release's {FORMAT}"
                )
            return msgspec.json.decode(text, type=self.card_type)
        except msgspec.DecodeError as error:
            raise ModelError(f"{path}: an ONNX file, but not a Railcast model") from error


def open_session(graph: bytes) -> ort.InferenceSession:
    """Run on the calling thread alone: workers scale by process, and an idle one must not spin."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures are raised as well as logged
    return ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
