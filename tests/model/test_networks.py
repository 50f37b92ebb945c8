"""The sparse, sampled losses against dense transcriptions of their equations."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cosine_similarity, normalize

from dualvae_model.networks import losses
from dualvae_model.networks.batches import batches
from dualvae_model.networks.dualvae import Frozen, PublishedSide, SphericalSide, draw_columns
from dualvae_model.networks.settings import PRESETS
from dualvae_model.networks.sparse import SparseRows, pool

ASPECTS, ROWS, COLUMNS, WIDTH = 3, 7, 11, 4


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(losses, "_product_type", lambda device: torch.float32)


@pytest.fixture
def matrix(exact):
    dense = (torch.rand(ROWS, COLUMNS) < 0.4).float()
    dense[2] = 0
    return dense


def rows_of(matrix):
    sparse = matrix.nonzero()
    return SparseRows(
        torch.searchsorted(sparse[:, 0].contiguous(), torch.arange(ROWS + 1)), sparse[:, 1]
    )


def batch_of(matrix):
    return next(batches(rows_of(matrix), [torch.arange(ROWS)], 0, contrast_whole_rows=True))


def frozen(width):
    vectors = normalize(torch.randn(ASPECTS, COLUMNS, width), dim=-1)
    return Frozen(vectors, torch.randn(ASPECTS, COLUMNS).softmax(0), torch.rand(COLUMNS) + 0.5)


def settings_of(preset, **changes):
    return replace(PRESETS[preset](1000, 1000, 100), aspects=ASPECTS, width=WIDTH, **changes)


def assert_same_with_gradients(ours, naive, inputs):
    torch.testing.assert_close(ours, naive, rtol=1e-4, atol=1e-4)
    for left, right in zip(
        torch.autograd.grad(ours, inputs, retain_graph=True),
        torch.autograd.grad(naive, inputs),
        strict=True,
    ):
        torch.testing.assert_close(left, right, rtol=1e-3, atol=1e-4)


def test_pooling_is_the_masked_row_times_the_table(matrix):
    table, masks = torch.randn(COLUMNS, WIDTH, requires_grad=True), torch.rand(ASPECTS, COLUMNS)
    rows, probe = rows_of(matrix), torch.randn(ASPECTS, ROWS, WIDTH)
    ours = pool(table, rows, masks[:, rows.columns])
    naive = (matrix * masks[:, None]) @ table
    assert_same_with_gradients((ours * probe).sum(), (naive * probe).sum(), [table])


def test_the_published_likelihood_is_poisson_over_all_pairs(matrix):
    side, other = PublishedSide(COLUMNS, settings_of("paper"), True), frozen(2 * WIDTH)
    latents = torch.randn(ASPECTS, ROWS, WIDTH, requires_grad=True)
    own = torch.randn(ASPECTS, ROWS).softmax(0).requires_grad_()
    naive = 0
    for u in range(ROWS):
        for i in range(COLUMNS):
            g = 0
            for a in range(ASPECTS):
                z_i, f_i = other.vectors[a, i].split(WIDTH)
                skip = latents[a, u] @ z_i + side.skip(latents[a, u]).tanh() @ f_i
                g = (
                    g
                    + side.settings.rate_scale
                    * own[a, u]
                    * other.probabilities[a, i]
                    * skip.sigmoid()
                )
            naive = naive + g - matrix[u, i] * g.log()
    ours = side.reconstruction(side.vectors(latents), own, batch_of(matrix), other)
    assert_same_with_gradients(ours, naive, [latents, own, side.skip.weight])


def test_the_default_likelihood_is_a_softmax_over_the_columns(matrix):
    settings = settings_of("default")
    side = SphericalSide(torch.randn(COLUMNS, WIDTH), torch.randn(ASPECTS, WIDTH), settings, True)
    other = frozen(WIDTH)
    latents = normalize(torch.randn(ASPECTS, ROWS, WIDTH), dim=-1).requires_grad_()
    own = torch.randn(ASPECTS, ROWS).softmax(0).requires_grad_()
    gates = (own[:, :, None] * other.probabilities[:, None]).sqrt()
    g = other.popularity * (gates * (latents @ other.vectors.mT / settings.tau).exp()).sum(0)
    naive = -(matrix * (g / g.sum(1, keepdim=True)).log()).sum()
    constant = (matrix * other.popularity.log()).sum()
    ours = side.reconstruction(latents, own, batch_of(matrix), other)
    assert_same_with_gradients(ours - constant, naive, [latents, own])


@pytest.mark.parametrize(("other_rows", "other_aspects"), [(1, 1), (1, 0), (0, 1)])
def test_the_neighbour_contrast_is_info_nce(other_rows, other_aspects):
    z, o = torch.randn(ASPECTS, ROWS, WIDTH, requires_grad=True), torch.randn(ASPECTS, ROWS, WIDTH)
    naive = 0
    for a in range(ASPECTS):
        for u in range(ROWS):
            targets = [o[a, u]]
            targets += [o[b, u] for b in range(ASPECTS) if b != a and other_aspects]
            targets += [o[a, v] for v in range(ROWS) if v != u and other_rows]
            logits = cosine_similarity(z[a, u], torch.stack(targets)) / 0.2
            naive = naive - logits.log_softmax(0)[0]
    ours = losses.neighbour_contrast(z, o, 0.2, other_rows=other_rows, other_aspects=other_aspects)
    assert_same_with_gradients(ours.sum(), naive, [z])


def test_the_kl_term_matches_torch():
    means, log_deviations = torch.randn(2, ASPECTS, ROWS, WIDTH)
    normal = torch.distributions.Normal
    naive = torch.distributions.kl_divergence(normal(means, log_deviations.exp()), normal(0, 1))
    torch.testing.assert_close(losses.gaussian_kl(means, log_deviations), naive.sum(-1))


def test_the_sampled_mass_is_unbiased():
    weights, values = torch.rand(ASPECTS, 200) ** 3, torch.rand(200) ** 4
    draws = [draw_columns(weights, 10) for _ in range(4000)]
    estimates = torch.stack([(values[columns] * shares).sum(1) for columns, shares in draws])
    errors = (estimates.mean(0) - weights @ values).abs()
    assert (errors < 4 * estimates.std(0) / len(draws) ** 0.5).all()


@pytest.mark.parametrize("preset", PRESETS)
def test_a_sampled_likelihood_is_near_the_full_one(matrix, preset):
    def likelihood(negatives):
        torch.manual_seed(1)
        settings = settings_of(preset, negatives=negatives, tau=1)
        table, prototypes = torch.randn(COLUMNS, WIDTH), torch.randn(ASPECTS, WIDTH)
        side = SphericalSide(table, prototypes, settings, True)
        side = PublishedSide(COLUMNS, settings, True) if preset == "paper" else side
        vectors, own = side.vectors(frozen(WIDTH).vectors[:, :ROWS]), torch.rand(ASPECTS, ROWS)
        other, batch = frozen(vectors.shape[-1]), batch_of(matrix)
        return torch.stack([side.reconstruction(vectors, own, batch, other) for _ in range(200)])

    sampled, full = likelihood(COLUMNS - 3), likelihood(COLUMNS)
    assert sampled.std() > 0
    torch.testing.assert_close(sampled.mean(), full[0], rtol=0.01, atol=0)


def test_bf16_products_stay_close_to_float32(monkeypatch):
    own, other = torch.randn(ASPECTS, ROWS, WIDTH, requires_grad=True), frozen(WIDTH)

    def mass_and_gradient():
        mass = losses.poisson_mass(own, other.vectors, other.probabilities, bounded=False)
        return mass, torch.autograd.grad(mass.sum(), own)[0]

    precise = mass_and_gradient()
    monkeypatch.setattr(losses, "_product_type", lambda device: torch.bfloat16)
    torch.testing.assert_close(mass_and_gradient(), precise, rtol=0.05, atol=0.05)
