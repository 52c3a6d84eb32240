"""What training learns from decisions."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from zlib import crc32

from ml import arrays
from ml.baselines.maxent import Maxent
from ml.baselines.tfidf import TfIdf
from ml.ensemble.calibration import Calibration
from ml.ensemble.ranker import Ranker, columns
from ml.ensemble.tuned import Tuned
from ml.toki.head import Head, load_heads, save_heads


@dataclass
class Model:
    """The default is a new install's: it has learnt nothing."""

    maxent: Maxent = field(default_factory=Maxent.empty)
    tfidf: TfIdf = field(default_factory=TfIdf.empty)
    tuned: Tuned | None = None
    heads: dict[str, Head] = field(default_factory=dict)
    calibration: Calibration = field(default_factory=Calibration)
    ranker: Ranker | None = None

    @staticmethod
    def format() -> str:
        """Changes with the features. A model that was saved under another format cannot be loaded."""
        return f"{crc32(' '.join(columns().names).encode()):x}"

    def weights_for(self, group: int, shipped: Ranker) -> Ranker:
        """The adapted ranker has seen only codes of lists with decisions, so it serves only those lists."""
        return self.ranker if self.ranker and group in self.ranker.groups else shipped

    def save(self, folder: Path) -> None:
        arrays.save(folder, {}, calibration=asdict(self.calibration))
        self.maxent.save(folder / "maxent")
        self.tfidf.save(folder / "tfidf")
        save_heads(self.heads, folder)
        if self.ranker:
            self.ranker.save(folder / "ranker.safetensors")
        if self.tuned:
            arrays.save(folder / "tuned", self.tuned._asdict())

    @classmethod
    def load(cls, folder: Path) -> "Model":
        return cls(
            Maxent.load(folder / "maxent"),
            TfIdf.load(folder / "tfidf"),
            Tuned(**arrays.load(folder / "tuned")[0]) if (folder / "tuned").exists() else None,
            load_heads(folder),
            Calibration.from_json(arrays.load(folder)[1]["calibration"]),
            Ranker.load(folder / "ranker.safetensors") if (folder / "ranker.safetensors").exists() else None,
        )
