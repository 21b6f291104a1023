import type { Command } from "commander";

type LoadCommand = () => Promise<(command: Command) => void>;

/** By their headings in `--help`. Each loads only when it is asked for, so that a node loads nothing of the server. */
export const commandGroups: Record<string, Record<string, LoadCommand>> = {
  "Start a cluster by discovery:": {
    serve: async () => (await import("./commands/serve.ts")).defineServe,
    token: async () => (await import("./commands/token.ts")).defineToken,
  },
  "When it will not form or start:": {
    doctor: async () => (await import("./commands/doctor.ts")).defineDoctor,
    readdress: async () => (await import("./commands/readdress.ts")).defineReaddress,
    plan: async () => (await import("./commands/plan.ts")).definePlan,
  },
  "Keep it whole, with an agent on each node:": {
    secret: async () => (await import("./commands/secret.ts")).defineSecret,
    install: async () => (await import("./commands/install.ts")).defineInstall,
    run: async () => (await import("./commands/run.ts")).defineRun,
    status: async () => (await import("./commands/status.ts")).defineStatus,
    etcdctl: async () => (await import("./commands/etcdctl.ts")).defineEtcdctl,
    drain: async () => (await import("./commands/drain.ts")).defineDrain,
    leave: async () => (await import("./commands/leave.ts")).defineLeave,
    secure: async () => (await import("./commands/secure.ts")).defineSecure,
  },
  "Back up and restore a cluster's data, which are etcd's keys:": {
    snapshot: async () => (await import("./commands/snapshot.ts")).defineSnapshot,
    rewind: async () => (await import("./commands/rewind.ts")).defineRewind,
    recover: async () => (await import("./commands/recover.ts")).defineRecover,
  },
  "Connect an application:": {
    cert: async () => (await import("./commands/cert.ts")).defineCert,
    proxy: async () => (await import("./commands/proxy.ts")).defineProxy,
    endpoints: async () => (await import("./commands/endpoints.ts")).defineEndpoints,
  },
  "Look after the service, which holds tokens and none of etcd's keys:": {
    backup: async () => (await import("./commands/backup.ts")).defineBackup,
    restore: async () => (await import("./commands/backup.ts")).defineRestore,
    key: async () => (await import("./commands/key.ts")).defineKey,
    audit: async () => (await import("./commands/audit.ts")).defineAudit,
  },
  "Steps that the doctor and plans print for you:": {
    stop: async () => (await import("./commands/stop.ts")).defineStop,
    wipe: async () => (await import("./commands/wipe.ts")).defineWipe,
    mend: async () => (await import("./commands/mend.ts")).defineMend,
    rebuild: async () => (await import("./commands/rebuild.ts")).defineRebuild,
    configure: async () => (await import("./commands/configure.ts")).defineConfigure,
    data: async () => (await import("./commands/data.ts")).defineData,
    member: async () => (await import("./commands/member.ts")).defineMember,
    upkeep: async () => (await import("./commands/upkeep.ts")).defineUpkeep,
  },
};
