"""`dualvae export`: the service's lists, or the latents, as a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from dualvae.commands.stopping import private_tmpdir, scratch_folder
from dualvae.commands.terminal import note
from dualvae.exporting import write_csv, write_latents, write_parquet
from dualvae.loading import load
from dualvae_model.errors import UserError
from dualvae_model.options import ListOptions


def run_export(
    out: Path,
    models: Path,
    events: str | None,
    version: str | None,
    users: Path | None,
    latents: Literal["items", "users"] | None,
    options: Mapping[str, Any],
) -> None:
    write_lists = {".csv": write_csv, ".parquet": write_parquet}.get(out.suffix.lower())
    if write_lists is None:
        raise UserError(f"{out} must end in .csv or .parquet.")
    if not out.parent.is_dir():
        raise UserError(f"There is no folder {out.parent}.")
    if latents and write_lists is not write_parquet:
        raise UserError(f"Latents are arrays, so {out} must end in .parquet.")
    if latents and (unused := [*options, *(["users"] if users and latents == "items" else [])]):
        raise UserError(f"The option {unused[0]!r} does not go with --latents {latents}.")
    ListOptions.parse(options)
    recommender = load(models, version=version, events=events)
    live = recommender.live
    if users is None:
        user_ids = list(live.users)
    else:
        from dualvae_training.reading import read_user_ids

        with private_tmpdir():
            user_ids = read_user_ids(users)
    # Whoever reads last night's file never sees half of tonight's.
    with scratch_folder(out.parent) as folder:
        draft = folder / "draft"
        if latents:
            write_latents(draft, recommender, latents, user_ids)
        else:
            write_lists(draft, recommender, user_ids, options)
        draft.replace(out)
    known = sum(map(live.knows, user_ids))
    if latents:
        rows = known if latents == "users" else len(live.catalogue.ids)
        note(f"Wrote the latents of {rows:,} {latents} to {out}.")
    else:
        unknown = len(user_ids) - known
        note(
            f"Wrote lists for {len(user_ids):,} users to {out}."
            + (f" {unknown:,} of them are unknown and got the popular list." if unknown else "")
        )
