"""The requests that `/docs` offers. Each can be run as it stands, any number of times.

The schema needs no key, so the user is invented. Reads name the model's most popular items, and no
example changes a real item or a real user.
"""

import numpy as np

from dualvae_model.arrays import best
from dualvae_model.live import LiveModel
from dualvae_service.schemas import Json

USER, NEW_ITEM = "example-user", "example-item"
USER_ADVICE = f"`{USER}` has a history once the example of `POST /events` has run."


def add_examples(schema: Json, live: LiveModel | None) -> None:
    """Give each path value and each body in an OpenAPI schema its example."""
    first, second, third = _popular_items(live)
    fields = {"title": "An example", "available": False}
    bodies: dict[str, object] = {
        "/recommend": {"history": [first, second], "n": 5, "because": True},
        "/explain": {"history": [first, second], "item": third},
        "/rank": {"history": [first], "items": [second, third]},
        "/events": [{"user": USER, "item": first, "type": "view"}],
        "/items": [{"item": NEW_ITEM, **fields}],
        "/items/{item}": fields,
        "/aspects/{aspect}": {"name": None},
    }
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            values = {"user": USER, "item": second if method == "get" else NEW_ITEM, "aspect": 0}
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path":
                    parameter["example"] = values[parameter["name"]]
                    if parameter["name"] == "user":
                        parameter["description"] = USER_ADVICE
            if "requestBody" in operation and path in bodies:
                operation["requestBody"]["content"]["application/json"]["example"] = bodies[path]


def _popular_items(live: LiveModel | None) -> list[str]:
    """Three ids, which repeat if the catalogue is smaller."""
    if live is None:
        return [NEW_ITEM] * 3
    counts = np.where(live.catalogue.available, live.bundle.items.counts, -1).astype(np.float32)
    return [live.catalogue.ids[index] for index in np.resize(best(counts, 3), 3)]
