# Two images from one file: --target api, and --target trainer.
FROM python:3.11-slim AS base
RUN useradd --uid 10001 --create-home dualvae && install -d -o dualvae /models
ENV PATH=/opt/venv/bin:$PATH NUMBA_CACHE_DIR=/home/dualvae/numba

FROM base AS api-build
WORKDIR /src
COPY constraints.txt pyproject.toml README.md ./
COPY dualvae dualvae
COPY model model
COPY service service
COPY training training
RUN python -m venv /opt/venv
RUN pip install --no-cache-dir -c constraints.txt ".[postgres]"

FROM api-build AS trainer-build
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir -c constraints.txt --index-url $TORCH_INDEX --no-deps torch
RUN pip install --no-cache-dir -c constraints.txt ".[train,mysql]"

FROM base AS api
COPY --from=api-build /opt/venv /opt/venv
USER 10001
# Compiles the scoring loops now, and not at every start.
RUN python -c "import dualvae_model.recommender"
EXPOSE 8000
CMD ["dualvae", "serve", "--models", "/models", "--host", "0.0.0.0"]

FROM base AS trainer
COPY --from=trainer-build /opt/venv /opt/venv
COPY --chmod=755 docker/train.sh /app/train.sh
USER 10001
RUN python -c "import dualvae_model.recommender, dualvae_training.reading"
CMD ["dualvae", "--help"]
