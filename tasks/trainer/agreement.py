"""What the machines of a job settle before it starts: that it is one job, and who writes."""

import secrets
from dataclasses import asdict
from pathlib import Path

from ...configs.errors import UserError
from ...configs.settings import CHANGEABLE_ON_RESUME, PATHS, flag
from .job import Job
from .launching.distributed import World
from .saving.run_folder import RunFolder


def shared_folder(job: Job, world: World) -> RunFolder:
    """Every disk gets one whole run folder, whether or not the machines share one."""
    if job.resume:
        path = job.resume.path
    elif job.settings.output:
        path = Path(job.settings.output).expanduser()
    else:
        path = world.gather(RunFolder.reserve(job.task.name) if world.rank == 0 else Path())[0]
    # Each machine leaves a mark. Of those that see each other's marks, the first one writes.
    launch = world.gather(secrets.token_hex(8))[0]
    mark = path / f".launch-{launch}-{world.rank:06}"
    path.mkdir(parents=True, exist_ok=True)
    if world.is_leader:
        mark.touch()
    world.barrier()
    writes = mark == min(path.glob(f".launch-{launch}-*"))
    world.barrier()
    mark.unlink(missing_ok=True)
    return RunFolder(path, writes)


def refuse_different_jobs(job: Job, world: World) -> None:
    local = {*CHANGEABLE_ON_RESUME, *PATHS, "output"} - {"save_every"}
    mine = {flag(name): value for name, value in asdict(job.settings).items() if name not in local}
    mine |= {
        f"the {split} data": job.data.get(split, {}).get("sha256")
        for split in ("train", "dev", "test", "unlabelled", "teacher")
    }
    mine |= {"--model": (job.config, job.task.tokenizer.to_json()), "--resume": bool(job.resume)}
    mine["the texts learned so far"] = {name: int(h.sum()) for name, h in job.learned.items()}
    for rank, theirs in enumerate(everyone := world.gather(mine)):
        if differing := [name for name in mine if theirs[name] != everyone[0][name]]:
            raise UserError(
                f"Rank {rank} and rank 0 differ in {', '.join(differing)}. "
                "Every machine needs the same command and the same files."
            )
