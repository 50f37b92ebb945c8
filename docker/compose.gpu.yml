# docker compose -f docker-compose.yml -f docker/compose.gpu.yml up --build
services:
  trainer:
    build:
      args:
        TORCH_INDEX: ${TORCH_INDEX:-https://pypi.org/simple}
    environment:
      DUALVAE_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
