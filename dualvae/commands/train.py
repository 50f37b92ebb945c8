"""`dualvae train` and `train-reviews`: run a job, and print how it goes and what it made."""

import ctypes
import os
import platform
import re
import shlex
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dualvae.commands import terminal
from dualvae.commands.stopping import exit_on_signals, private_tmpdir
from dualvae.commands.terminal import note, say, show_table
from dualvae.publishing import HeldBack, Observer, Published, Step
from dualvae.review_job import ReviewJob
from dualvae.training_job import TrainingJob, Trigger
from dualvae_model.errors import UserError
from dualvae_model.reviews.bundle import ReviewManifest
from dualvae_model.store.bundle import Manifest
from dualvae_model.store.versions import ModelDirectory

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


class Printer(Observer):
    def note(self, *lines: str) -> None:
        note(*lines)

    def report(self, *lines: str) -> None:
        say(*lines)

    def fit_begins(self) -> None:
        """Keeps freed memory, which glibc would hand back for the kernel to clear at each step.

        That can't be undone, so only a command, which owns its process, may do it.
        """
        if platform.libc_ver()[0] == "glibc":
            trim_threshold, mmap_threshold = -1, -3
            ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
            ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)

    def track(self, steps: Sequence[Step], description: str) -> Iterable[Step]:
        return terminal.track(steps, description)


def run_training(job: TrainingJob, models: Path, trigger: Trigger, every: str | None) -> None:
    under_torchrun = "RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"
    if every is None:
        (_train_with_others if under_torchrun else train_once)(job, models, trigger)
    elif under_torchrun:
        raise UserError("--every does not work under torchrun. Start each run from a scheduler.")
    else:
        _train_every(job, models, _parse_interval(every))


def train_once(job: TrainingJob, models: Path, trigger: Trigger) -> None:
    _run(lambda: replace(job, observer=Printer()).run(trigger), _report, models)


def run_review_training(job: ReviewJob) -> None:
    _run(replace(job, observer=Printer()).run, _report_reviews, job.models, " --reviews")


def _train_every(job: TrainingJob, models: Path, seconds: float) -> None:
    """A bad night's file is reported, and the next round tries again."""
    exit_on_signals(status=0)
    while True:
        started = time.monotonic()
        try:
            train_once(job, models, "anything")
        except (UserError, OSError) as error:
            if ModelDirectory(models).pointer() is None:
                raise
            note(*f"Error: {error}".split("\n"))
        time.sleep(max(0, started + seconds - time.monotonic()))


def _train_with_others(job: TrainingJob, models: Path, trigger: Trigger) -> None:
    """As one of `torchrun`'s processes. The first runs the job, and the others join its fit."""
    from dualvae_training.fitting import distributed
    from dualvae_training.fitting.devices import fitting_on
    from dualvae_training.fitting.dualvae import assist

    with fitting_on(job.settings.device) as device, distributed.joined(device):
        if distributed.rank():
            assist(device)
        else:
            train_once(job, models, trigger)


def _parse_interval(text: str) -> float:
    match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?)([smhd])", text)
    if not match or not float(match[1]):
        raise UserError(f"--every takes a time such as 90s, 30m, 6h or 1d, not {text!r}.")
    return float(match[1]) * _UNITS[match[2]]


def _run(
    job: Callable[[], Published[Any] | None],
    report: Callable[[Any, float], None],
    models: Path,
    store_flag: str = "",
) -> None:
    started = time.monotonic()
    try:
        with private_tmpdir():
            published = job()
    except HeldBack as error:
        report(error.manifest, time.monotonic() - started)
        raise
    if published is None:
        return
    report(published.manifest, time.monotonic() - started)
    where = "" if models == Path("models") else f" --models {shlex.quote(str(models))}"
    if published.is_current:
        say(f"Next: dualvae serve{where}")
    else:
        use = f"dualvae models{where}{store_flag} --use latest"
        say(f"Another version is pinned. To serve this one: {use}")


def _report(manifest: Manifest, seconds: float) -> None:
    counts = _counts(manifest.counts)
    label = " on the synthetic sample" if manifest.synthetic else ""
    say("", f"Trained model {manifest.version}{label} in {seconds:.0f} s: {counts}.")
    if validation := manifest.validation:
        say(f"Held out {validation.held_out}, for {validation.users:,} histories:")
        rows = {"this model": validation.model, "popularity": validation.popularity}
        if validation.model_with_seen and validation.popularity_with_seen:
            rows["this model, seen=include"] = validation.model_with_seen
            rows["popularity, seen=include"] = validation.popularity_with_seen
        show_table(
            ["", *validation.model],
            [[name, *(f"{value:.4f}" for value in row.values())] for name, row in rows.items()],
        )
    else:
        say("No history is long enough to hold anything out, so there are no validation figures.")
    say(f"The score's terms: {', '.join(manifest.blend.weights)}.")
    show_table(
        ["aspect", "items", "name"],
        [[str(number), f"{a.size:,}", a.name] for number, a in enumerate(manifest.aspects)],
    )


def _report_reviews(manifest: ReviewManifest, seconds: float) -> None:
    counts = _counts(manifest.counts)
    say("", f"Trained review model {manifest.version} in {seconds:.0f} s: {counts}.")
    say(f"Held out a random {manifest.held_out.reviews:,} reviews:")
    show_table(["", "MSE"], [[name, f"{mse:.4f}"] for name, mse in manifest.held_out.mse.items()])
    show_table(
        ["factor", "mean weight", "reviews led", "words"],
        [
            [str(number), f"{f.mean_weight:.2f}", f"{f.review_share:.0%}", ", ".join(f.words)]
            for number, f in enumerate(manifest.factors)
        ],
    )


def _counts(counts: Mapping[str, int]) -> str:
    """Such as "1,500 users, 3 new items". Zeros are left out."""
    shown = ((name, count) for name, count in counts.items() if count and name != "file_pairs")
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in shown)
