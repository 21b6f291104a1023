import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { adminKey, call } from "../support/client.ts";
import { muster } from "../support/muster.ts";
import { startService } from "../support/service.ts";

test("audit --token finds any kind of token, and a proxy's log sees none of them", async () => {
  const service = await startService();
  const logged = [];
  const proxy = createServer(async (request, response) => {
    logged.push(request.url);
    response.end((await call(service.origin + request.url, { key: adminKey })).text);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  const origin = `http://127.0.0.1:${proxy.address().port}`;
  const [minted, chosen] = [(await service.newToken()).name, "ab12".repeat(8)];
  for (const path of [`_etcd/registry/${chosen}`, "site/hunter2"])
    await call(`${service.origin}/v2/keys/${path}/_config/size?value=3`, { method: "PUT" });

  for (const token of [`${origin}/${minted}`, chosen, `${origin}/v2/keys/site/hunter2`]) {
    const { stdout } = await muster(["audit", origin, "--token", token, "--key", adminKey]);
    expect(stdout, token).toMatch(/^WHEN.*\n.* created .*\n$/);
  }
  expect(logged.join()).not.toMatch(new RegExp(`${minted}|${chosen}|hunter2`));
});
