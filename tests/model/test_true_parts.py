"""Each aspect's part of a score, worked out from the torch network and the stored tables."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from dualvae_model.live import LiveModel
from dualvae_model.networks.sparse import SparseRows
from dualvae_model.recommender import Recommender
from dualvae_training import pipeline
from dualvae_training.logged import LogContents
from dualvae_training.reading import read_interactions, read_items
from dualvae_training.settings import parse_settings
from dualvae_training.terms import dualvae as fitter
from tests.harness import DEVICES, QUICK

# Every kind of table gets a weight. The ordered latent is checked against its own network.
FIXED = {"latent_decay": 0, "view_weight": 1, "ordered_weight": 0, "popularity_weight": 0.25}
FIXED |= {"next_weight": 0.5, "previous_weight": 0.25, "text_weight": 0.5}


def fitted(sample, monkeypatch, preset, device, **changes):
    """A bundle, and the torch fit that it was made from."""
    fits, real = [], fitter.Fit
    monkeypatch.setattr(fitter, "Fit", lambda *given: fits.append(real(*given)) or fits[0])
    inputs = pipeline.Inputs(
        read_interactions([sample[0]])[0], LogContents(""), read_items(sample[1])[0]
    )
    overrides = QUICK | {name: str(value) for name, value in changes.items()}
    return pipeline.train(inputs, parse_settings(preset, overrides, 0, device)), fits[0]


@torch.no_grad()
def network_rates(fit, history):
    """(items, aspects), for one history."""
    side, items = fit.users.side, fit.items.frozen
    columns = torch.tensor(history, device=fit.device)
    user = side.encode(
        SparseRows(columns.new_tensor([0, len(history)]), columns), items, sampled=False
    )
    dots = (user.vectors[:, 0] * fit.item_vectors()).sum(-1)
    gates = (user.probabilities * items.probabilities).T
    if side.settings.preset == "paper":
        return (gates * dots.sigmoid()).cpu().numpy()
    return (gates.sqrt() * (dots / side.settings.tau).exp()).cpu().numpy()


def served_parts(bundle, history, item, part):
    ids = bundle.items.ids
    told = Recommender(LiveModel(bundle)).explain(history=[ids[j] for j in history], item=ids[item])
    return [getattr(aspect, part) for aspect in sorted(told.aspects, key=lambda a: a.aspect)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("changes", [{}, {"user_aspects": False}, {"item_aspects": False}])
def test_the_published_parts_are_the_networks_rates(sample, monkeypatch, changes, device):
    bundle, fit = fitted(sample, monkeypatch, "paper", device, **changes)
    history = [3, 200, 41, 7]
    for item, rates in list(enumerate(network_rates(fit, history)))[::50]:
        np.testing.assert_allclose(served_parts(bundle, history, item, "score"), rates, rtol=5e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("changes", [{}, {"user_aspects": False}])
def test_the_default_parts_follow_the_rates_and_both_items_probabilities(
    sample, monkeypatch, changes, device
):
    bundle, fit = fitted(sample, monkeypatch, "default", device, **FIXED, **changes)
    history, blend = bundle.histories[5].sequence.items.tolist(), bundle.manifest.blend
    count, dualvae = len(bundle.items.ids), bundle.dualvae
    probabilities = fit.items.frozen.probabilities.T.cpu().numpy()
    unseen = np.setdiff1d(np.arange(count), history)

    def by_source(name):
        links = bundle.terms[name]
        table = csr_array((links.weights, links.targets, links.offsets), (count, count)).toarray()
        strengths = np.arange(len(history), 0, -1.0) ** -links.weighting.decay
        return strengths[:, None] * table[history] / strengths.sum() ** links.averaging

    rates = network_rates(fit, history)
    latent = (rates.sum(axis=1) * dualvae.item_scales) ** dualvae.power
    # Both sizes are measured on the 100 or so most linked items.
    linked = by_source("links").sum(axis=0)
    most_linked = unseen[np.argsort(-linked[unseen])[:100]]
    sizes = {
        name: max(np.sort(values[most_linked])[-20:].mean(), blend.floors[name])
        for name, values in (("dualvae", latent), ("links", linked))
    }
    tables = bundle.terms.keys() - {"popularity", "repeats"}
    assert tables >= {"links", "next", "previous", "text"}
    added = sum(blend.weights[name] / sizes.get(name, 1) * by_source(name) for name in tables)
    for item in [*most_linked[:5], *unseen[::100]]:
        products = probabilities[history] * probabilities[item]
        links = added[:, item] @ (products / products.sum(axis=1, keepdims=True))
        own = (
            blend.weights["dualvae"]
            / sizes["dualvae"]
            * latent[item]
            * rates[item]
            / rates[item].sum()
        )
        popular = blend.weights["popularity"] * bundle.terms["popularity"].values[item]
        for part, expected in (("links", links), ("latent", own + popular * probabilities[item])):
            found = served_parts(bundle, history, item, part)
            np.testing.assert_allclose(found, expected, rtol=0.02, atol=1e-5)
