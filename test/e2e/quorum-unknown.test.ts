import { expect } from "vitest";
import { makeCertificates } from "../support/certificates.ts";
import { etcdNodes, expectCluster } from "../support/etcd.ts";
import { envFile, follow, operatorShell } from "../support/operator.ts";
import { testWith } from "../support/programs.ts";
import { accessFlags, formStatic, judgeDir, movePeerUrl, servingFlags } from "../support/scenes.ts";

testWith("etcd-3.4", "openssl")(
  "a doctor that cannot see the cluster says that quorum is unknown, and forces nothing",
  async () => {
    const certificates = await makeCertificates();
    const [access, flags] = [accessFlags(certificates), servingFlags(certificates)];
    const nodes = await etcdNodes("3.4", 3, { scheme: "https" });
    for (const node of nodes) node.ctlFlags = access;
    await formStatic(nodes, ...flags);
    const moved = nodes[2];
    await moved.stop();
    await movePeerUrl(moved);
    await nodes[0].ctlEventually("put", "quorum", "held");
    const config = ["--config", envFile({ INITIAL_ADVERTISE_PEER_URLS: moved.peerUrl })];

    for (const blindness of [[], ["--offline"]]) {
      const report = await judgeDir(moved, ...config, ...blindness);
      expect(report).toMatchObject({ verdict: "keep", reason: "peer-url-changed" });
      expect(JSON.stringify(report)).not.toContain("muster rebuild");
      expect(report.explanation).toMatch(/quorum is unknown/i);
      expect(report.explanation).toContain("--cacert");
    }

    const { steps } = await judgeDir(moved, ...config, ...access);
    expect(JSON.stringify(steps)).toContain("member update");
    await follow(operatorShell("3.4"), steps, moved, { flags });
    await expectCluster(nodes);
  },
);
