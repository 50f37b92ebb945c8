"""`dualvae train-reviews`: read the reviews, encode their texts, train, and publish."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from dualvae.commands.terminal import note, say, show_table, track
from dualvae.publishing import counted, publish, say_next_step
from dualvae_model.events.log import log_to_train_on
from dualvae_model.networks.review_settings import ReviewSettings
from dualvae_model.reviews.bundle import ReviewBundle, ReviewManifest
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.dataset import Reviews
from dualvae_training.guard import far_fewer_rows
from dualvae_training.logged import LogContents, read_erasures
from dualvae_training.reading import read_reviews
from dualvae_training.settings import parse_review_settings


@dataclass(frozen=True)
class ReviewJob:
    files: Sequence[str]
    models: Path
    events: str | None
    encoder: str
    device: str
    seed: int
    overrides: Mapping[str, str]
    columns: Mapping[str, str]
    force: bool

    def run(self) -> None:
        directory, started = ModelDirectory(self.models), time.monotonic()
        settings, store = parse_review_settings(self.overrides), directory.reviews
        with store.training():
            with closing(log_to_train_on(directory, self.events, self.force)) as log:
                logged = read_erasures(log, directory)
            note("Reading")
            reviews, report = read_reviews(self.files, columns=self.columns, erased=logged.erased)
            say(*report.lines())
            bundle = self._train(reviews, settings, store.path, logged)
            reason = None
            if not self.force and (old := store.current_manifest()):
                reason = far_fewer_rows(len(reviews.ratings), old.counts["reviews"], old.version)
            serves = publish(store, bundle, reason)
        _report(bundle.manifest, time.monotonic() - started)
        say_next_step(self.models, bundle.manifest.version, reason, serves, " --reviews")

    def _train(
        self, reviews: Reviews, settings: ReviewSettings, folder: Path, log: LogContents
    ) -> ReviewBundle:
        # Torch takes seconds to import, so a mistake in a file is reported before it.
        from dualvae_training.fitting.devices import keep_freed_memory, memory_advice, pick_device
        from dualvae_training.reviews.encoding import text_vectors
        from dualvae_training.reviews.fit import fit_reviews
        from dualvae_training.reviews.graph import Graph, split_rows
        from dualvae_training.reviews.pipeline import assemble, require_enough

        device, split = pick_device(self.device), split_rows(len(reviews.ratings), self.seed)
        require_enough(reviews, split)
        keep_freed_memory()
        with memory_advice(f"sampled_edges={settings.sampled_edges // 4}"):
            vectors = text_vectors(reviews.texts, self.encoder, folder, device.type, track)
            graph = Graph(reviews, vectors, split.training, settings.width, device)
            del vectors
            model = fit_reviews(graph, split, settings, self.seed, track)
            choices = {"encoder": self.encoder, "seed": self.seed, "device": device.type}
            return assemble(reviews, model, graph, split, log, choices)


def _report(manifest: ReviewManifest, seconds: float) -> None:
    counts = counted(manifest.counts)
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
