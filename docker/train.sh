#!/bin/sh
# Runs in the folder of the user's files. Trains on them, or on the sample if there are none.
set -eu

# A folder that can't be listed would look empty.
if { [ -z "$DUALVAE_DATA" ] || [ -z "$DUALVAE_ITEMS" ]; } && ! ls >/dev/null 2>&1; then
  echo "Error: the trainer's user ($(id -u)) can't read data/. Run: chmod -R a+rX data" >&2
  exit 1
fi
if [ -z "$DUALVAE_DATA" ]; then
  if [ -z "$(ls)" ]; then
    exec dualvae demo --no-serve --models "$DUALVAE_MODELS"
  elif ! ls interactions* >/dev/null 2>&1; then
    echo "Error: data/ has no file called interactions*. Rename yours, or name it:" >&2
    echo "  DUALVAE_DATA=ratings.csv DUALVAE_ITEMS=movies.csv docker compose up" >&2
    exit 1
  fi
fi
if [ -z "$DUALVAE_ITEMS" ] && ls items.* >/dev/null 2>&1; then
  export DUALVAE_ITEMS='items.*'
fi

set -f
exec dualvae train --if-changed $DUALVAE_TRAIN_OPTIONS -- "${DUALVAE_DATA:-interactions*}"
