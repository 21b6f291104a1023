import { type Server, status } from "@grpc/grpc-js";

/** The rest of etcd's API. grpc-js has no catch-all, so each method is named to get our message. */
const methodsByService: Record<string, string> = {
  "etcdserverpb.KV": "Txn Compact RangeStream",
  "etcdserverpb.Lease": "LeaseGrant LeaseRevoke LeaseKeepAlive LeaseTimeToLive LeaseLeases",
  "etcdserverpb.Cluster": "MemberAdd MemberRemove MemberUpdate MemberList MemberPromote",
  "etcdserverpb.Maintenance": "Alarm Status Defragment Hash HashKV Snapshot MoveLeader Downgrade",
  "etcdserverpb.Auth":
    "AuthEnable AuthDisable AuthStatus UserAdd UserGet UserList UserDelete UserChangePassword UserGrantRole UserRevokeRole RoleAdd RoleGet RoleList RoleDelete RoleGrantPermission RoleRevokePermission",
  "v3lockpb.Lock": "Lock Unlock",
  "v3electionpb.Election": "Campaign Proclaim Leader Observe Resign",
};

/** Answers every other call with UNIMPLEMENTED, and says where to go instead. */
export function refuseOtherCalls(server: Server): void {
  for (const [service, methods] of Object.entries(methodsByService)) {
    for (const method of methods.split(" ")) {
      const details = `this is Muster, a discovery service, and not an etcd cluster: it has no ${method}. It serves get, put, del and watch of discovery keys; send anything else to your cluster's own client URLs`;
      const refuse = (call: NodeJS.EventEmitter): boolean =>
        call.emit("error", { code: status.UNIMPLEMENTED, details });
      const path = `/${service}/${method}`;
      // A method that only Muster's client uses is in the proto, and so has grpc-js's own refusal.
      server.unregister(path);
      server.register(
        path,
        refuse,
        () => Buffer.alloc(0),
        () => ({}),
        "bidi",
      );
    }
  }
}
