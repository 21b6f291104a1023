# `docker build .` gives the service, and `--target node` etcd under the agent: see docs/clusters.md.
ARG ETCD_VERSION=3.7.4

FROM gcr.io/etcd-development/etcd:v${ETCD_VERSION} AS etcd

FROM node:24-bookworm AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
COPY src ./src
COPY migrations ./migrations
COPY proto ./proto
COPY public ./public
# Installing also builds dist/ and the executable, which /install.sh hands out. Here the lack of that is an error.
RUN npm ci && node dist/program/pack.js --if-stale && npm prune --omit=dev --ignore-scripts

FROM debian:bookworm-slim AS node
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl libstdc++6 \
  && rm -rf /var/lib/apt/lists/* \
  && useradd --uid 1000 --user-group etcd && install -d -o etcd -g etcd /var/lib/etcd
# etcd, etcdctl and, from 3.5, etcdutl
COPY --from=etcd /usr/local/bin/etcd* /usr/local/bin/
COPY --from=build /app/build/muster /usr/local/bin/
# Snapshots go beside the data dir, so that is a folder in the volume.
# etcd's keys go to memory, which is writable under a read-only root too.
ENV ETCD_DATA_DIR=/var/lib/etcd/data RUNTIME_DIRECTORY=/dev/shm TMPDIR=/tmp
# By number, or Kubernetes cannot tell that it is not root.
USER 1000:1000
VOLUME /var/lib/etcd
EXPOSE 2379 2380
CMD ["muster", "run"]

# The last stage is the one that is built by default.
FROM node:24-bookworm-slim AS service
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules ./node_modules
COPY --from=build /app/dist ./dist
COPY --from=build /app/build ./build
COPY migrations ./migrations
COPY proto ./proto
COPY public ./public
RUN chmod +x dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/muster \
  && install -d -o node -g node /data
# With PostgreSQL, a generated admin key goes to STATE_DIRECTORY.
ENV NODE_ENV=production DISC_DB=/data/muster.db STATE_DIRECTORY=/data
USER node
VOLUME /data
EXPOSE 8087 8088
# Follows DISC_ADDR and DISC_TLS_CERT. The certificate is not for the loopback address, so it goes unchecked.
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s CMD ["node", "-e", "const { DISC_ADDR, DISC_TLS_CERT } = process.env; require(DISC_TLS_CERT ? 'https' : 'http').get({ host: '127.0.0.1', port: (DISC_ADDR || '8087').split(':').pop(), path: '/health', rejectUnauthorized: false }, (answer) => process.exit(answer.statusCode === 200 ? 0 : 1))"]
ENTRYPOINT ["muster"]
CMD ["serve"]
