"""The commands and their options. Each imports what it needs only when it runs."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from dualvae.terminal import note
from model.errors import UserError

TRAIN_MODULES = {"torch", "scipy", "duckdb", "charset_normalizer", "python_calamine"}

app = typer.Typer(
    help="Recommendations whose explanations add up exactly to the score.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Models = Annotated[Path, Option(envvar="DUALVAE_MODELS", help="The model directory.")]
Port = Annotated[int, Option(envvar="DUALVAE_PORT", min=1, max=65535)]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="ROLE=NAME", help="Say which column has a role, such as user=email."
    ),
]
MinRating = Annotated[
    float | None, Option(envvar="DUALVAE_MIN_RATING", help="The lowest rating that is interest.")
]
MODELS = Path("models")


@app.command()
def demo(
    port: Port = 8000,
    models: Annotated[Path, Option(help="The model directory.")] = Path("demo-models"),
    serve: Annotated[bool, Option(help="Serve the model once it is trained.")] = True,
) -> None:
    """Train on a synthetic shop and serve it."""
    from dualvae.demo import run_demo

    run_demo(models, port if serve else None)


@app.command()
def train(
    data: Annotated[list[str], Argument(help="Files or globs of interactions.")],
    items: Annotated[
        str | None, Option(envvar="DUALVAE_ITEMS", help="Titles, categories and availability.")
    ] = None,
    models: Models = MODELS,
    preset: Annotated[Literal["default", "paper"], Option(envvar="DUALVAE_PRESET")] = "default",
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(envvar="DUALVAE_DEVICE")] = "auto",
    seed: Annotated[int, Option(envvar="DUALVAE_SEED", min=0, max=2**32)] = 0,
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a model setting.")
    ] = None,
    columns: Columns = None,
    min_rating: MinRating = None,
    every: Annotated[
        str | None, Option(metavar="6h", help="Keep running, and retrain when there is news.")
    ] = None,
    if_changed: Annotated[
        bool, Option("--if-changed", help="Do nothing if the files and options are the same.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Make the model current even if it looks worse.")
    ] = False,
) -> None:
    """Learn a model from interactions and make it the current one."""
    from dualvae.training_job import TrainingJob, parse_interval
    from training.settings import parse_settings

    settings = parse_settings(preset, _pairs("--set", overrides), seed, device)
    job = TrainingJob(data, items, models, settings, _pairs("--column", columns), min_rating, force)
    if every is not None:
        job.repeat(parse_interval(every))
    else:
        job.run("files" if if_changed else "always")


@app.command()
def serve(
    models: Models = MODELS,
    host: Annotated[str, Option(envvar="DUALVAE_HOST")] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, Option(envvar="DUALVAE_WORKERS", min=1)] = 1,
    redis: Annotated[
        str | None, Option(envvar="DUALVAE_REDIS", metavar="URL", help="Cache in this Redis too.")
    ] = None,
    no_auth: Annotated[
        bool,
        Option("--no-auth", envvar="DUALVAE_NO_AUTH", help="Allow a public address with no key."),
    ] = False,
) -> None:
    """Serve the current model over HTTP, and each new one as it comes."""
    from dualvae.server import run_server

    run_server(models, host, port, workers, redis, no_auth)


@app.command()
def evaluate(
    test: Annotated[str, Argument(help="Interactions that the model was not trained on.")],
    models: Models = MODELS,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    columns: Columns = None,
    min_rating: MinRating = None,
) -> None:
    """Measure the current model's lists against held-out interactions."""
    from dualvae.evaluation import run_evaluation

    run_evaluation(test, models, _pairs("--column", columns), min_rating, as_json)


@app.command()
def export(
    out: Annotated[Path, Argument(help="A .csv or .parquet file.")],
    models: Models = MODELS,
    n: Annotated[int, Option("-n", help="Items for each user.")] = 20,
    users: Annotated[Path | None, Option(help="A file of user ids; by default, all.")] = None,
    offset: int = 0,
    category: Annotated[list[str] | None, Option(help="Only items in any of these.")] = None,
    exclude: Annotated[list[str] | None, Option(help="Never these items.")] = None,
    seen: Literal["exclude", "include", "only"] = "exclude",
    boost: Annotated[list[str] | None, Option(metavar="ASPECT:FACTOR")] = None,
    diversity: Annotated[float, Option(help="0 to 1: spread each list over the aspects.")] = 0,
) -> None:
    """Write every user's list to a file."""
    from dualvae.export import run_export

    lists = {"category": category or [], "exclude": exclude or [], "boost": boost or []}
    options = {"n": n, "offset": offset, "seen": seen, "diversity": diversity, **lists}
    run_export(out, models, users, options)


@app.command("models")
def list_models(
    models: Models = MODELS,
    use: Annotated[
        str | None, Option(metavar="VERSION|latest", help="Pin a version, or follow the latest.")
    ] = None,
) -> None:
    """List the stored versions, or choose the one that serves."""
    from dualvae.versions import run_models

    run_models(models, use)


def _pairs(option: str, values: list[str] | None) -> dict[str, str]:
    for value in values or ():
        if "=" not in value:
            raise UserError(f"{option} takes NAME=VALUE, not {value!r}.")
    return dict(value.split("=", 1) for value in values or ())


def main() -> None:
    # Scoring multiplies small matrices, for which numpy's BLAS threads cost more than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except (UserError, OSError) as error:
        note(*f"Error: {error}".split("\n"))
        sys.exit(1)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAIN_MODULES:
            raise
        note(
            f"Error: this needs {error.name}, from the `train` extra. In a clone of dualvae, run:",
            '  pip install -c constraints.txt ".[train]"',
        )
        sys.exit(1)
