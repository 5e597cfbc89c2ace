# The API, a worker and PostgreSQL. See docs/deployment.md.
x-clinlogit: &clinlogit
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    database:
      condition: service_healthy

x-database: &database
  CLINLOGIT_DATABASE_URL: postgresql://clinlogit@database/clinlogit
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}

services:
  api:
    <<: *clinlogit
    environment:
      <<: *database
      CLINLOGIT_ADMIN_KEY: ${CLINLOGIT_ADMIN_KEY:?set it in .env}
      CLINLOGIT_RUN_JOBS: "false"
    ports:
      - "127.0.0.1:8000:8000"

  worker:
    <<: *clinlogit
    command: ["worker"]
    environment: *database
    healthcheck:
      disable: true

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: clinlogit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "clinlogit"]
      interval: 2s
      retries: 30

volumes:
  database:
