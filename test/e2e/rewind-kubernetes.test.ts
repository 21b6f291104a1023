import { expect } from "vitest";
import { keepWriting, kubeApiserver } from "../support/applications.ts";
import { muster } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { runPrinted } from "../support/rewind.ts";
import { scratchDir } from "../support/scratch.ts";
import { operatedCluster } from "../support/secret-cluster.ts";

const shop = "/api/v1/namespaces/shop/configmaps";
const settings = "/api/v1/namespaces/default/configmaps/settings";

for (const version of ["3.4", "3.7"])
  testWith(`etcd-${version}`)(
    `${version}: kube-apiserver gets a namespace's ConfigMaps back, and later writes are kept`,
    { timeout: 900_000 },
    async () => {
      const cluster = await operatedCluster(version);
      const { url } = cluster.token;
      const kube = await kubeApiserver();
      const flags = await cluster.cert("kube", scratchDir(), "--for", "kube-apiserver");
      await kube.start(`${flags.trim()} --etcd-compaction-interval=1h`);
      const ask = async (...request) => {
        const { isOk, text } = await kube.ask(...request);
        expect(isOk, text).toBe(true);
        return JSON.parse(text);
      };
      // From the cache, which only a watch on etcd fills.
      const cached = async () =>
        (await ask(`${shop}?resourceVersion=0`)).items
          .map(({ metadata: { name, uid }, data }) => ({ name, uid, data }))
          .sort((a, b) => a.name.localeCompare(b.name));
      const setting = (value) => ({ metadata: { name: "settings" }, data: { value } });
      await ask("/api/v1/namespaces", { metadata: { name: "shop" } });
      await ask(settings.replace("/settings", ""), setting("early"));
      for (let n = 0; n < 312; n++)
        await ask(shop, { metadata: { name: `map-${n}` }, data: { price: `${n}` } });
      await expect.poll(cached).toHaveLength(312);
      const good = await cached();
      const writer = keepWriting(kube.write);
      const lose = async () => {
        await ask(shop, undefined, "DELETE");
        await expect.poll(cached).toEqual([]);
        await writer.takeGap();
      };
      // No secret is given, so the command must find the node's.
      const findCommand = async () => {
        const { stdout, stderr } = await muster(["rewind", url, "--prefix", "/registry/"]);
        console.log(stdout, stderr);
        return /312 keys deleted .* under \/registry\/configmaps\/shop\/\n {2}\$ (.*)/.exec(
          stdout,
        )[1];
      };
      const expectBack = async (command, source) => {
        const { code, stdout, stderr } = await runPrinted(command, { input: "y\n" });
        expect({ code, stdout }, stderr).toEqual({
          code: 0,
          stdout: expect.stringMatching(source),
        });
        await expect.poll(cached).toEqual(good);
        await expect.poll(kube.missing).toEqual([]);
        expect((await ask(settings)).data.value).toBe("later");
      };

      await lose();
      await ask(settings, setting("later"), "PUT");
      await expectBack(await findCommand(), /from etcd's history/);

      const saved = JSON.parse(await cluster.command("snapshot", "save", url, "--json"));
      await lose();
      const [node] = cluster.nodes;
      const { header } = JSON.parse(await node.ctl("get", "x", "-w", "json"));
      await node.ctl("compact", String(header.revision));
      const words = `--prefix /registry/configmaps/shop/ --from ${saved.name}`;
      await expectBack(`muster rewind ${url} ${words}`, /_asked\.db/);
      const changed = { metadata: { name: "map-1" }, data: { price: "new" } };
      expect((await ask(`${shop}/map-1`, changed, "PUT")).data.price).toBe("new");
    },
  );
