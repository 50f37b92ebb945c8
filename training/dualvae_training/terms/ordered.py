"""The ordered latent, from its fit to the arrays that serve."""

from dataclasses import replace

import numpy as np

from dualvae_model.arrays import Floats
from dualvae_model.terms.ordered import OrderedLatent
from dualvae_training.fitting.ordered import OrderedFit
from dualvae_training.terms.data import TrainingData
from dualvae_training.terms.fitter import TREND, Choices, Setting, TermFitter, weight_setting
from dualvae_training.validation.pool import Pool

# With fewer rows to an item than this, counts do as well, in a fraction of the time.
LEAST_ROWS_PER_ITEM = 10
POOLED_POWER = 0.5


class OrderedFitter(TermFitter[OrderedLatent]):
    name = "ordered"
    settings = {
        "ordered_weight": weight_setting(1),
        "ordered_power": Setting(0.5, (0.15, 0.25, 0.35, 0.5, 0.7, 1), 0.01, 2),
        **TREND,
    }
    _fit: OrderedFit | None = None
    _pooled: Floats | None = None

    def applies(self, data: TrainingData) -> bool:
        occasions = int(np.count_nonzero(np.diff(data.sequences.occasions) > 0))
        return data.order_matters and occasions >= LEAST_ROWS_PER_ITEM * data.trained_count

    def fit(self, data: TrainingData) -> None:
        context, rows = self.context, data.sequences
        columns = (rows.offsets, rows.items, rows.occasions)
        if self._fit is None:
            assert context.spectral_items is not None
            start = (context.spectral_items, context.device, context.seed)
            self._fit = OrderedFit(*columns, data.trained_count, *start)
            self._fit.run(context.track)
        else:
            self._fit.resume(*columns, rows.offsets[:-1] + np.diff(self.data.sequences.offsets))
        self.data, arrays = data, self._fit.arrays()

        def padded(table: Floats) -> Floats:
            return np.pad(table, [(0, data.item_count - len(table))] + [(0, 0)] * (table.ndim - 1))

        outputs = padded(arrays.outputs)
        steps = np.abs(outputs).max(axis=1) / 127
        self._term = OrderedLatent(
            inputs=padded(arrays.inputs),
            outputs=np.rint(outputs / np.maximum(steps, 1e-30)[:, None]).astype(np.int8),
            output_steps=steps,
            biases=padded(arrays.biases),
            item_scales=(steps > 0).astype(np.float32),
            heads=np.ascontiguousarray(arrays.heads.mT).reshape(-1, outputs.shape[1]),
            decays=np.ascontiguousarray(arrays.decays.T),
            gate_queries=padded(arrays.gate_queries),
            gate_keys=padded(arrays.gate_keys),
            power=POOLED_POWER,
        )

    def term(self, choices: Choices) -> OrderedLatent:
        scales = self._term.item_scales * self.data.trend ** choices["trend"]
        return replace(self._term, item_scales=scales, power=float(choices["ordered_power"]))

    def values(self, choices: Choices, pool: Pool) -> Floats:
        if self._pooled is None:
            self._pooled = pool.values(self._term)
        term = self.term(choices)
        return self._pooled ** (term.power / POOLED_POWER) * term.item_scales.take(pool.items)
