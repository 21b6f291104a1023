import { expect } from "vitest";
import { call } from "../support/client.ts";
import { emptyDatabase } from "../support/database.ts";
import { etcdNodes, expectFormed } from "../support/etcd.ts";
import { serve } from "../support/muster.ts";
import { start, until } from "../support/processes.ts";
import { pathOf, testWith } from "../support/programs.ts";

for (const kind of ["sqlite", "postgres"]) {
  testWith(
    "etcd-3.4",
    "wrk",
    ...(kind === "postgres" ? [kind] : []),
  )(`on ${kind}, a flood of minting is shed while nodes finish`, async () => {
    const service = await serve(["--mint-rate", "0"], { db: await emptyDatabase(kind) });
    const token = await service.newToken(3);
    const flood = start(pathOf("wrk"), ["-t1", "-c900", "-d60s", `${service.origin}/new`]);
    await until(
      async () =>
        (await call(`${service.origin}/metrics`)).text.includes(
          'endpoint_new_requests_total{code="503"',
        ),
      "shedding",
    );
    const nodes = await etcdNodes("3.4", 3);
    for (const node of nodes) node.start("--discovery", token.url);
    await expectFormed(token, nodes);
    expect(flood.hasExited).toBe(false);
  });
}
