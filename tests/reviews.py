"""Synthetic reviews: items have a quality and a topic, and users a temper."""

import csv

import numpy as np

from dualvae.review_job import ReviewJob

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = (
    "tent stayed dry in the rain and the poles",
    "coffee tastes fresh and the grinder",
    "bicycle brakes and the saddle",
    "guitar strings hold their tuning and the frets",
)
VERDICTS = ("are awful", "are poor", "are fine", "are good", "are wonderful")


def write_reviews(path, users=200, items=80):
    """The ids are among the sample shop's. Some texts name their author, and some are empty."""
    random = np.random.default_rng(0)
    tempers, qualities = random.normal(0, 0.6, users + 1), random.normal(0, 0.8, items + 1)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["user_id", "item_id", "stars", "review_text"])
        for user in range(1, users + 1):
            for item in random.choice(items, 12, replace=False) + 1:
                opinion = 2.4 + tempers[user] + qualities[item] + random.normal(0, 0.5)
                level = int(np.clip(round(opinion), 0, 4))
                text = f"The {TOPICS[item % 4]} {VERDICTS[level]}."
                if user == 42:
                    text += " <b>Zebedee</b> says so."
                writer.writerow(
                    [user, item, level + 1, text if random.random() < 0.3 or user == 42 else ""]
                )
    return path


def train_reviews(models, file, force=False, encoder=ENCODER, **settings):
    overrides = {"steps": "20"} | {key: str(value) for key, value in settings.items()}
    ReviewJob([str(file)], models, None, encoder, "cpu", 0, overrides, {}, force).run()
