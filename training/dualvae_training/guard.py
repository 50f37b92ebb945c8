"""Whether a new model may replace the current one unattended."""

import math

from dualvae_model.store.bundle import Bundle, Manifest

LEAST_DATA = 0.5
LEAST_ACCURACY = 0.7


def far_fewer_rows(now: int, before: int, version: str) -> str | None:
    if now >= LEAST_DATA * before:
        return None
    return f"its files have far fewer rows ({now:,} pairs, against {before:,} in {version})"


def reason_to_hold_back(new: Manifest, current: Bundle | None) -> str | None:
    if current is None or (old := current.manifest).synthetic:
        return None
    # Logged events only ever grow, so they could hide a truncated file.
    if reason := far_fewer_rows(new.counts["file_pairs"], old.counts["file_pairs"], old.version):
        return reason
    if new.validation and old.validation:
        recall, earlier = new.validation.model["recall@20"], old.validation.model["recall@20"]
        # A user's recall lies in [0, 1], which bounds its variance by its mean.
        noise = math.sqrt(recall / new.validation.users + earlier / old.validation.users)
        if recall < LEAST_ACCURACY * earlier and earlier - recall > 2 * noise:
            return (
                f"its validation is much worse (recall@20 {recall:.4f}, against {earlier:.4f} in "
                f"{old.version})"
            )
    return None
