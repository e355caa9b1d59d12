"""Checkpoints: all that it takes to go on as if the run had never stopped."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from torch import Tensor, nn

from ....configs.errors import UserError
from ....model.weights import load_weights, stored_form
from ..averaging import Average
from ..launching.distributed import World
from ..optim import Optimiser
from .run_folder import FORMAT_VERSION, RunFolder
from .storage import DAMAGE, read_about, read_tensors, write_tensors

_MOMENTS, _AVERAGE = "optimiser/", "average/"


@dataclass
class Position:
    """The step also fixes the learning rate, the place in the data and the random numbers."""

    step: int = 0
    evaluated_at: int = 0
    best: float | None = None
    waited: int = 0  # dev scores since the best

    def note(self, score: float) -> None:
        """Take in this step's dev score."""
        if self.best is None or score > self.best:
            self.best, self.waited = score, 0
        else:
            self.waited += 1
        self.evaluated_at = self.step


class Checkpoints:
    def __init__(
        self, run: RunFolder, model: nn.Module, optimiser: Optimiser, average: Average, keep: int
    ) -> None:
        self.average = average
        self.run, self.model, self.optimiser, self.keep = run, model, optimiser, keep

    def save(self, position: Position) -> None:
        if not self.run.writes:
            return
        tensors = stored_form(self.model)
        for prefix, state in ((_MOMENTS, self.optimiser.moments()), (_AVERAGE, self.average.mean)):
            tensors |= {prefix + name: tensor for name, tensor in state.items()}
        about = {
            "format_version": FORMAT_VERSION,
            **asdict(position),
            "scaler": self.optimiser.scaler.state_dict(),
        }
        write_tensors(self._path(position.step), tensors, about)
        for step in [step for step in self._steps() if step <= position.step][self.keep :]:
            self._path(step).unlink()

    def restore_newest(self, world: World, say: Callable[[str], None]) -> Position | None:
        """The newest that is whole on every machine."""
        on_each = world.gather(self._steps())
        everywhere = set.intersection(*map(set, on_each))
        if any(on_each) and not everywhere:
            raise UserError(
                f"The machines have no checkpoint in common in {self.run.checkpoints}. "
                "Copy the run folder from the one that has the newest to the others."
            )
        for step in sorted(everywhere, reverse=True):
            path, damage = self._path(step), None
            try:
                tensors, about = read_tensors(path), read_about(path)
            except DAMAGE as error:
                damage = str(error)
            if damage := next(filter(None, world.gather(damage)), None):
                say(f"Skipping {path}, which is damaged: {damage}")
                if self.run.writes:
                    path.replace(path.with_suffix(".damaged"))
                continue
            load_weights(self.model, tensors, path)
            self.optimiser.restore(_under(_MOMENTS, tensors), about["scaler"])
            self.average.restore(_under(_AVERAGE, tensors))
            return Position(**{name: about[name] for name in asdict(Position())})
        return None

    def _path(self, step: int) -> Path:
        return self.run.checkpoints / f"step-{step:08}.safetensors"

    def _steps(self) -> list[int]:
        paths = self.run.checkpoints.glob(f"step-{'[0-9]' * 8}.safetensors")
        return sorted((int(path.stem.removeprefix("step-")) for path in paths), reverse=True)


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
