from dataclasses import replace

import numpy as np
import pytest
import torch

from dualvae_training.fitting import ordered
from dualvae_training.fitting.ordered import DENSE, SPARSE, OrderedFit, settings_for
from dualvae_training.fitting.sequences import Sequences
from tests.harness import DEVICES

ITEMS = 40
CPU = torch.device("cpu")
SMALL = {"width": 16, "places": 4, "passes": 4}
REGIMES = pytest.mark.parametrize("regime", [DENSE, SPARSE], ids=["dense", "sparse"])


def flat(histories):
    """From lists of occasions, each a list of items."""
    lengths = [sum(map(len, history)) for history in histories]
    rows = [(i, n) for history in histories for n, basket in enumerate(history) for i in basket]
    items, occasions = np.array(rows, np.int32).reshape(-1, 2).T.copy()
    return np.cumsum([0, *lengths]), items, occasions


def fitted(histories, regime=SPARSE, seed=0, device=CPU):
    start = torch.randn(ITEMS, 12, generator=torch.Generator().manual_seed(0))
    start /= start.norm(dim=1, keepdim=True)
    fit = OrderedFit(*flat(histories), ITEMS, start, device, seed, replace(regime, **SMALL))
    fit.run()
    return fit


def served(arrays, history):
    """Every item's score, by the formula that serving uses."""
    gate_query = arrays.gate_queries[history[-1]].mean(0)
    query = np.zeros(arrays.inputs.shape[1])
    for decays, basket in zip(arrays.decays.T, reversed(history), strict=False):
        for item in basket:
            gate = 2 / (1 + np.exp(-gate_query @ arrays.gate_keys[item]))
            query += gate * decays @ (arrays.heads @ arrays.inputs[item])
    return arrays.outputs @ query / np.linalg.norm(query) + arrays.biases


def walks(count, first=0, size=ITEMS):
    """Each item is followed by the next, round a ring."""
    random = np.random.default_rng(0)
    spans = zip(random.integers(size, size=count), random.integers(2, 9, count), strict=True)
    return [[[first + (start + n) % size] for n in range(length)] for start, length in spans]


def followed(arrays, first=0, size=ITEMS):
    """The share of a ring's items after which the best unseen item is the next."""
    ring = first + np.arange(size)
    scores = np.array([served(arrays, [[item]]) for item in ring])
    scores[np.arange(size), ring] = -np.inf
    return np.mean(scores.argmax(1) == np.roll(ring, -1))


@REGIMES
@pytest.mark.parametrize("device", DEVICES)
def test_a_planted_order_is_learned_in_its_direction(regime, device):
    assert followed(fitted(walks(600), regime, device=torch.device(device)).arrays()) > 0.9


@REGIMES
@pytest.mark.parametrize("basket_size", [1, 3])
def test_the_network_scores_each_row_as_serving_scores_the_occasions_before_it(regime, basket_size):
    random = np.random.default_rng(1)
    histories = [
        random.integers(ITEMS, size=(length, basket_size)).tolist()
        for length in (3, 1, 0, 2, 9, 2, 30, 1, 50)
    ]
    fit = fitted(histories, regime)
    arrays, sequences = fit.arrays(), fit.sequences
    used = np.append(sequences.predictable, [False] * (-len(sequences.items) % 12)).reshape(-1, 12)
    windows = sequences.windows(12 * np.arange(len(used)), used, SMALL["places"], CPU)
    queries = fit.network.eval().queries(windows).detach().numpy()
    expected = [served(arrays, h[:n]) for h in histories for n in range(1, len(h)) for _ in h[n]]
    known = sequences.counts > 0
    scores = queries @ arrays.outputs.T + arrays.biases
    np.testing.assert_allclose(scores[:, known], np.array(expected)[:, known], atol=1e-4)


def test_the_loss_and_its_gradients_are_those_of_a_softmax():
    fit = fitted(walks(20), DENSE)
    network, sequences = fit.network.eval(), fit.sequences
    used = sequences.predictable[None, :32]
    rows, everything = np.flatnonzero(used), torch.arange(ITEMS)
    windows = sequences.windows(np.array([0]), used, SMALL["places"], CPU)
    targets = torch.tensor(sequences.items[rows]).long()
    rivals = (targets[:, None] != everything).float()
    loss = network.loss(
        windows, targets, everything.repeat(2), torch.tensor(2), rivals.repeat(1, 2)
    )
    vectors, biases = network.scorers(everything)
    scores = network.queries(windows) @ vectors.T + biases
    expected = torch.nn.functional.cross_entropy(scores, targets, reduction="sum")
    torch.testing.assert_close(loss, expected)
    gradients = (torch.autograd.grad(x, list(network.parameters())) for x in (loss, expected))
    for ours, theirs in zip(*gradients, strict=True):
        torch.testing.assert_close(ours.to_dense(), theirs.to_dense(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("last", "rivals"), [(3, [0, 0, 1, 1]), (0, [1, 0, 1, 1])])
def test_seen_items_compete_only_where_there_are_repeats(last, rivals):
    sequences = Sequences(*flat([[[2], [3]], [[0], [1], [2], [last]]]), ITEMS)
    assert sequences.rivals(np.array([3]), np.arange(4)).tolist() == [rivals]


def test_resuming_learns_the_new_rows_and_keeps_the_old():
    old, new = walks(600, 0, 20), walks(600, 20, 20)
    fit = fitted(old, DENSE)
    assert not fit.arrays().inputs[20:].any()
    offsets, items, occasions = flat(old + new)
    with pytest.raises(ValueError, match="first_new"):
        fit.resume(offsets, items, occasions, np.zeros(1200, int))
    fit.resume(offsets, items, occasions, np.append(offsets[1:601], offsets[600:-1]))
    assert followed(fit.arrays(), 0, 20) > 0.9
    assert followed(fit.arrays(), 20, 20) > 0.7


def test_the_seed_alone_decides_the_fit():
    first, again, other = (fitted(walks(10), seed=seed).arrays().inputs for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("histories", [[], [[]], [[[1]], [[2, 3]]], [[[1] * 300, [1] * 300]]])
def test_histories_with_nothing_to_learn_give_finite_arrays(histories):
    fit = OrderedFit(*flat(histories), ITEMS, torch.zeros(ITEMS, 96), CPU, 0)
    fit.run()
    for array in vars(fit.arrays()).values():
        assert array.dtype == np.float32
        assert np.isfinite(array).all()


def test_an_enormous_history_gives_few_cases():
    cases = []
    items = np.arange(200_000, dtype=np.int32)
    fit = OrderedFit(np.array([0, 200_000]), items % ITEMS, items, ITEMS, torch.eye(ITEMS), CPU, 0)
    fit.run(lambda batches, _: cases.extend(used.sum() for _, used in batches) or [])
    assert 1000 < sum(cases) < 20_000


def test_settings_follow_the_rows_per_item_and_bound_the_work(monkeypatch):
    few, many = (Sequences(*flat(walks(count)), ITEMS) for count in (100, 2000))
    assert settings_for(few).tied
    assert not settings_for(many).tied
    assert settings_for(many).places < DENSE.places
    monkeypatch.setattr(ordered, "MOST_CASES", 1000)
    assert settings_for(many).passes * many.predictable.sum() == pytest.approx(1000)


def test_baskets_get_fewer_passes():
    baskets = Sequences(*flat([[[0, 1, 2, 3], [4, 5, 6, 7]]]), ITEMS)
    assert settings_for(baskets).passes == SPARSE.passes / 2
