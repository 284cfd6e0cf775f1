# Put POSTGRES_PASSWORD (letters and digits) and your model's settings in a file called .env beside this one.
name: openspider

x-openspider: &openspider
  build: {context: ../.., dockerfile: integrations/deploy/Dockerfile}
  restart: unless-stopped
  env_file: .env
  environment:
    OPENSPIDER_DATABASE_URL: postgres://openspider:${POSTGRES_PASSWORD:?set it in .env}@postgres/openspider
    OPENSPIDER_REDIS_URL: redis://redis
  volumes: [home:/data]
  cap_drop: [ALL]
  security_opt:
    - no-new-privileges:true
    # bubblewrap needs these three. Without them, agents are not offered commands or scripts.
    # - seccomp=unconfined
    # - apparmor=unconfined
    # - systempaths=unconfined
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  web:
    <<: *openspider
    ports: ["127.0.0.1:4001:4001"]
  worker:
    <<: *openspider
    command: [worker]
  beat:
    <<: *openspider
    command: [beat]

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: openspider
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: {test: [CMD, pg_isready, --host, 127.0.0.1, --username, openspider], interval: 3s, retries: 20}
  redis:
    image: docker.io/library/redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]  # It holds nothing that must outlive it.
    healthcheck: {test: [CMD, redis-cli, ping], interval: 3s, retries: 20}

volumes:
  home:
  postgres:
