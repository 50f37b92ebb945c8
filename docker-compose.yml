# docs/docker.md explains the variables, which a .env file beside this one can set.
name: dualvae

services:
  trainer:
    build:
      context: .
      dockerfile: docker/Dockerfile
      target: trainer
    command: ["sh", "/app/train.sh"]
    working_dir: /data
    environment:
      DUALVAE_MODELS: /models
      DUALVAE_DATA: ${DUALVAE_DATA:-}
      DUALVAE_ITEMS: ${DUALVAE_ITEMS:-}
      DUALVAE_TRAIN_OPTIONS: ${DUALVAE_TRAIN_OPTIONS:-}
      DUALVAE_EVENT_TYPES: ${DUALVAE_EVENT_TYPES:-}
    volumes:
      - ./data:/data:ro
      - models:/models

  # After a failed first training this ends `up`, where the API would restart over the error.
  has-model:
    build:
      context: .
      dockerfile: docker/Dockerfile
      target: api
    command:
      - sh
      - -c
      - |
        test -e /models/current || test -e /models/reviews/current || {
          echo "Error: there is no model to serve. For why, see: docker compose logs trainer" >&2
          exit 1
        }
    volumes:
      - models:/models:ro
    depends_on:
      trainer:
        condition: service_completed_successfully
        # A bad file must not keep the model that is already there from serving.
        required: false

  redis:
    image: redis:8-alpine
    user: redis
    command:
      ["redis-server", "--save", "", "--appendonly", "no", "--maxmemory", "256mb",
       "--maxmemory-policy", "allkeys-lru"]
    tmpfs: /data
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 2s
      retries: 15
    restart: unless-stopped

  api:
    build:
      context: .
      dockerfile: docker/Dockerfile
      target: api
    command: ["dualvae", "serve", "--host", "0.0.0.0", "--port", "8000", "--no-auth"]
    environment:
      DUALVAE_MODELS: /models
      DUALVAE_REDIS: redis://redis:6379
      DUALVAE_ALLOWED_HOSTS: api,${DUALVAE_ALLOWED_HOSTS:-}
      DUALVAE_API_KEY: ${DUALVAE_API_KEY:-}
      DUALVAE_READ_KEY: ${DUALVAE_READ_KEY:-}
      DUALVAE_EVENT_TYPES: ${DUALVAE_EVENT_TYPES:-}
      DUALVAE_WORKERS: ${DUALVAE_WORKERS:-1}
    ports:
      - 127.0.0.1:${DUALVAE_PORT:-8000}:8000
    volumes:
      - models:/models
    depends_on:
      has-model:
        condition: service_completed_successfully
      redis:
        condition: service_healthy
    healthcheck:
      test:
        ["CMD", "python", "-c",
         "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready', timeout=3)"]
      interval: 5s
      start_period: 30s
    logging:
      driver: local
    restart: unless-stopped

volumes:
  models:
