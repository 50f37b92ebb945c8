"""One training of the review model: read the reviews, encode their texts, fit, and publish."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from dualvae.publishing import Observer, Published, publish
from dualvae_model.errors import UserError
from dualvae_model.events.log import log_to_train_on
from dualvae_model.networks.review_settings import ReviewSettings
from dualvae_model.reviews.bundle import ReviewBundle, ReviewManifest
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.dataset import Reviews
from dualvae_training.guard import with_sizes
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
    observer: Observer = field(default_factory=Observer)

    def run(self) -> Published[ReviewManifest]:
        directory = ModelDirectory(self.models)
        settings, store = parse_review_settings(self.overrides), directory.reviews
        with store.training():
            with closing(log_to_train_on(directory, self.events, self.force)) as log:
                logged = read_erasures(log, directory)
            with suppress(UserError):  # There may be no earlier model, or a damaged one.
                logged.follow(store.load())
            self.observer.note("Reading")
            reviews, report = read_reviews(self.files, columns=self.columns, erased=logged.erased)
            self.observer.report(*report.lines())
            logged.respell(report.respelled, reviews.user_ids, reviews.item_ids)
            bundle = self._train(reviews, settings, store.path, logged)
            sizes = {"rows": report.rows_read, "reviews": len(reviews.ratings)}
            bundle = replace(bundle, manifest=with_sizes(bundle.manifest, sizes))
            return publish(store, bundle, self.force)

    def _train(
        self, reviews: Reviews, settings: ReviewSettings, folder: Path, log: LogContents
    ) -> ReviewBundle:
        # Torch takes seconds to import, so a mistake in a file is reported before it.
        from dualvae_training.fitting.devices import fitting_on, memory_advice
        from dualvae_training.reviews.encoding import text_vectors
        from dualvae_training.reviews.fit import fit_reviews
        from dualvae_training.reviews.graph import Graph, split_rows
        from dualvae_training.reviews.pipeline import assemble, require_enough

        split, track = split_rows(len(reviews.ratings), self.seed), self.observer.track
        require_enough(reviews, split)
        self.observer.fit_begins()
        with (
            fitting_on(self.device, self.observer.note) as device,
            memory_advice(f"sampled_edges={settings.sampled_edges // 4}"),
        ):
            vectors = text_vectors(reviews.texts, self.encoder, folder, device.type, track)
            graph = Graph(reviews, vectors, split.training, settings.width, device)
            del vectors
            model = fit_reviews(graph, split, settings, self.seed, track)
            choices = {"encoder": self.encoder, "seed": self.seed, "device": device.type}
            return assemble(reviews, model, graph, split, log, choices)
