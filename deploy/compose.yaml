# Secrets go in .env beside this file, and settings in container.toml. See docs/deploy.md.
name: crewline

services:
  crewline:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # With a fixed name, a new container knows that its predecessor is dead and takes its work at once.
    hostname: crewline
    init: true
    restart: unless-stopped
    stop_grace_period: 60s
    env_file: .env
    environment:
      CREWLINE_STORE_URL: postgresql://crewline:${POSTGRES_PASSWORD:?set it in .env}@postgres/crewline
      CREWLINE_WEB_TOKEN: ${CREWLINE_WEB_TOKEN:?set it in .env}
    ports:
      - 127.0.0.1:8470:8470
    volumes:
      - ./container.toml:/etc/crewline/crewline.toml:ro
      - home:/var/lib/crewline
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # The sandbox needs these three. Without them crewline runs, and `bash` is off.
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8470/readyz"]
      interval: 15s
      start_period: 30s
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: crewline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that the image starts for its first set-up answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=crewline]
      interval: 3s
      retries: 20

volumes:
  home:
  postgres:
