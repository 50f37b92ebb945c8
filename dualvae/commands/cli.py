"""The commands and their options. Each imports what it needs only when it runs."""

import io
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from dualvae import __version__
from dualvae.assignments import parse_assignments
from dualvae.commands.model_options import with_options_of
from dualvae.commands.stopping import exit_on_signals, private_tmpdir
from dualvae.commands.terminal import note, say
from dualvae_model.errors import UserError
from dualvae_model.extras import install_advice
from dualvae_model.options import ListOptions

app = typer.Typer(
    help="Recommendations whose explanations add up exactly to the score.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[
    list[str], Argument(help="Interactions: files, folders, globs, s3:// paths or a database URL.")
]
Items = Annotated[
    str | None, Option(envvar="DUALVAE_ITEMS", help="Titles, categories and availability.")
]
Sql = Annotated[
    str | None,
    Option(envvar="DUALVAE_SQL", metavar="QUERY", help="Select the interactions with this SQL."),
]
ItemsSql = Annotated[
    str | None, Option(envvar="DUALVAE_ITEMS_SQL", metavar="QUERY", help="The same for the items.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Models = Annotated[Path, Option(envvar="DUALVAE_MODELS", help="The model directory.")]
Events = Annotated[
    str | None,
    Option(envvar="DUALVAE_EVENTS", metavar="URL", help="Keep the event log in this PostgreSQL."),
]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(envvar="DUALVAE_DEVICE")]
Seed = Annotated[int, Option(envvar="DUALVAE_SEED", min=0, max=2**32)]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a model setting.")
]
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
Version = Annotated[
    str | None, Option("--model", metavar="VERSION", help="Use this version, not the current one.")
]
MODELS = Path("models")


def _show_version(asked: bool) -> None:
    if asked:
        say(f"dualvae {__version__}")
        raise typer.Exit


@app.callback()
def before_any_command(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    port: Port = 8000,
    models: Annotated[Path, Option(help="The model directory.")] = Path("demo-models"),
    events: Events = None,
    serve: Annotated[bool, Option(help="Serve the model once it is trained.")] = True,
) -> None:
    """Train on a synthetic shop and serve it."""
    from dualvae.commands.demo import run_demo

    run_demo(models, events, port if serve else None)


@app.command()
def train(
    data: Data,
    items: Items = None,
    sql: Sql = None,
    items_sql: ItemsSql = None,
    models: Models = MODELS,
    events: Events = None,
    preset: Annotated[Literal["default", "paper"], Option(envvar="DUALVAE_PRESET")] = "default",
    device: Device = "auto",
    seed: Seed = 0,
    overrides: Overrides = None,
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
    from dualvae.commands.train import run_training
    from dualvae.training_job import TrainingJob
    from dualvae_training.reading import with_queries
    from dualvae_training.settings import parse_settings

    settings = parse_settings(preset, parse_assignments("--set", overrides), seed, device)
    roles = parse_assignments("--column", columns)
    sources = with_queries(data, items or None, sql, items_sql)
    job = TrainingJob(*sources, models, settings, roles, min_rating, force, events=events)
    run_training(job, models, "files" if if_changed else "always", every)


@app.command()
def inspect(
    data: Data,
    items: Items = None,
    sql: Sql = None,
    items_sql: ItemsSql = None,
    columns: Columns = None,
    min_rating: MinRating = None,
    as_json: AsJson = False,
) -> None:
    """Read as train does, show what was understood, and train nothing."""
    from dualvae.commands.inspect import run_inspection
    from dualvae_training.reading import with_queries

    sources = with_queries(data, items or None, sql, items_sql)
    run_inspection(*sources, parse_assignments("--column", columns), min_rating, as_json)


@app.command("train-reviews")
def train_reviews(
    reviews: Annotated[list[str], Argument(help="Files or globs of ratings with their texts.")],
    models: Models = MODELS,
    events: Events = None,
    encoder: Annotated[
        str, Option(envvar="DUALVAE_ENCODER", help="A sentence-transformers model, or its folder.")
    ] = "sentence-transformers/all-MiniLM-L6-v2",
    device: Device = "auto",
    seed: Seed = 0,
    overrides: Overrides = None,
    columns: Columns = None,
    force: Annotated[bool, Option("--force", help="As for train.")] = False,
) -> None:
    """Learn to predict ratings from reviews, and make that review model the current one."""
    from dualvae.commands.train import run_review_training
    from dualvae.review_job import ReviewJob

    changes, roles = parse_assignments("--set", overrides), parse_assignments("--column", columns)
    job = ReviewJob(reviews, models, events, encoder, device, seed, changes, roles, force)
    run_review_training(job)


@app.command()
def serve(
    models: Models = MODELS,
    events: Events = None,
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
    root_path: Annotated[
        str, Option(envvar="DUALVAE_ROOT_PATH", metavar="/PREFIX", help="Behind a proxy's path.")
    ] = "",
) -> None:
    """Serve the current model over HTTP, and each new one as it comes."""
    from dualvae.commands.serve import run_server

    run_server(models, events, host, port, workers, redis, no_auth, root_path)


@app.command()
def evaluate(
    test: Annotated[str, Argument(help="Interactions that the model was not trained on.")],
    models: Models = MODELS,
    events: Events = None,
    version: Version = None,
    as_json: AsJson = False,
    columns: Columns = None,
    min_rating: MinRating = None,
    seen: Annotated[
        Literal["exclude", "include", "only"], Option(help="Which lists to measure.")
    ] = "exclude",
    cutoffs: Annotated[list[int] | None, Option("-n", help="Also measure at this length.")] = None,
) -> None:
    """Measure a model's lists against held-out interactions."""
    from dualvae.commands.evaluate import run_evaluation

    roles = parse_assignments("--column", columns)
    with private_tmpdir():
        run_evaluation(
            test, models, events, version, roles, min_rating, as_json, seen, cutoffs or []
        )


@app.command()
@with_options_of(ListOptions)
def export(
    out: Annotated[Path, Argument(help="A .csv or .parquet file.")],
    models: Models = MODELS,
    events: Events = None,
    version: Version = None,
    users: Annotated[Path | None, Option(help="A file of user ids; by default, all.")] = None,
    latents: Annotated[
        Literal["items", "users"] | None, Option(help="Write their latents instead of lists.")
    ] = None,
    **options: Any,
) -> None:
    """Write every user's list to a file."""
    from dualvae.commands.export import run_export

    run_export(out, models, events, version, users, latents, options)


@app.command("models")
def list_models(
    models: Models = MODELS,
    events: Events = None,
    use: Annotated[
        str | None, Option(metavar="VERSION|latest", help="Pin a version, or follow the latest.")
    ] = None,
    reviews: Annotated[bool, Option("--reviews", help="The review model's versions.")] = False,
) -> None:
    """List the stored versions, or choose the one that serves."""
    from dualvae.commands.models import run_models

    run_models(models, events, use, reviews)


@app.command("move-log")
def move_log(events: Events = None, models: Models = MODELS) -> None:
    """Move the model directory's event log, whole, to an empty PostgreSQL database."""
    from dualvae_model.events.log import open_log, postgres

    if events is None:
        raise UserError("Say where to with --events postgresql://user@host/name.")
    with closing(open_log(models)) as log:
        moved = postgres.move_log(log, events)
    note(f"Moved {moved:,} entries. From now on, give every command --events or DUALVAE_EVENTS.")


def main() -> None:
    exit_on_signals()
    # Scoring multiplies small matrices, for which numpy's BLAS threads cost more than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Torch's threads would spin at length for one that shares its core with a busy service.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # Kubernetes sets this to tcp://... in every pod beside a Service that is named dualvae.
    if "://" in os.environ.get("DUALVAE_PORT", ""):
        del os.environ["DUALVAE_PORT"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A title may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with install_advice():
            app()
    except (UserError, OSError) as error:
        note(*f"Error: {error}".split("\n"))
        sys.exit(1)
