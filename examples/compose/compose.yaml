# The service, three members, and one address for applications. See docs/clusters.md.
#
#   echo "MUSTER_SECRET=$(openssl rand -hex 32)" > .env
#   docker compose up --detach --wait
#   docker compose run --rm app etcdctl put greeting hello
name: muster

x-url: &url http://muster:8087/v2/keys/compose/etcd
x-secret: &secret ${MUSTER_SECRET:?put the output of openssl rand -hex 32 into .env}

x-image: &image
  build: { context: ../.., target: node }
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-member: &member
  <<: *image
  # A volume is never mounted late here, so a lost one need not be awaited for long.
  command: muster run --probe-addr :2390 --dead-after 1m --on-stale archive
  restart: unless-stopped
  # etcd may take 30 s to stop, and a last snapshot follows.
  stop_grace_period: 45s
  depends_on:
    token: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:2390/readyz"]
    interval: 5s
    start_period: 3m

x-variables: &variables
  MUSTER_URL: *url
  MUSTER_SECRET: *secret

services:
  muster:
    build: ../..
    restart: unless-stopped
    volumes: [muster:/data]

  # Makes the token unless it exists, and notes its read URL for the proxy.
  # This URL can be guessed, so publish no port of the service.
  token:
    <<: *image
    command:
      - sh
      - -ec
      - |
        curl -fsS -X PUT -d value=3 "$$MUSTER_URL/_config/size"
        muster token show | grep -om1 'http[^ ]*/read/[^ ]*' > /var/lib/etcd/read-url
    environment: { MUSTER_URL: *url }
    volumes: [proxy:/var/lib/etcd]
    depends_on:
      muster: { condition: service_healthy }

  etcd1:
    <<: *member
    hostname: etcd1
    environment: { <<: *variables, ETCD_INITIAL_ADVERTISE_PEER_URLS: "https://etcd1:2380" }
    volumes: [etcd1:/var/lib/etcd]

  etcd2:
    <<: *member
    hostname: etcd2
    environment: { <<: *variables, ETCD_INITIAL_ADVERTISE_PEER_URLS: "https://etcd2:2380" }
    volumes: [etcd2:/var/lib/etcd]

  etcd3:
    <<: *member
    hostname: etcd3
    environment: { <<: *variables, ETCD_INITIAL_ADVERTISE_PEER_URLS: "https://etcd3:2380" }
    volumes: [etcd3:/var/lib/etcd]

  proxy:
    <<: *image
    command: sh -c 'exec muster proxy "$$(cat /var/lib/etcd/read-url)" --listen :2379 --state-dir /var/lib/etcd'
    restart: unless-stopped
    volumes: [proxy:/var/lib/etcd]
    networks:
      # Every member's certificate has this name.
      default: { aliases: [etcd.muster.internal] }
    depends_on:
      token: { condition: service_completed_successfully }

  # The application gets a certificate, and never the secret. The image's user can write only to this path.
  cert:
    <<: *image
    profiles: [app]
    command: muster cert app --out /var/lib/etcd
    environment: { MUSTER_SECRET: *secret }
    volumes: [certs:/var/lib/etcd]

  # Put yours here. Only user 1000 can read the key.
  app:
    <<: *image
    profiles: [app]
    command: etcdctl member list
    environment:
      ETCDCTL_ENDPOINTS: https://etcd.muster.internal:2379
      ETCDCTL_CACERT: /certs/ca.crt
      ETCDCTL_CERT: /certs/app.crt
      ETCDCTL_KEY: /certs/app.key
    volumes: [certs:/certs:ro]
    depends_on:
      cert: { condition: service_completed_successfully }
      proxy: { condition: service_started }

volumes:
  muster:
  etcd1:
  etcd2:
  etcd3:
  proxy:
  certs:
