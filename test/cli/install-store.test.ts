import { expect } from "vitest";
import { etcdNode, expectFormed } from "../support/etcd.ts";
import { debianMachine } from "../support/machine.ts";
import { serve } from "../support/muster.ts";
import { testWith } from "../support/programs.ts";
import { startS3 } from "../support/s3.ts";

const test = testWith("etcd-3.4", "unshare", "nsenter", "minio");

test("a store that only root's shell can reach is refused before anything is stopped", async () => {
  const [s3, service, node] = await Promise.all([startS3(), serve(), etcdNode("3.4", "n1")]);
  const token = await service.newToken(1);
  const machine = await debianMachine(node);
  await node.keys();
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, ...withoutKeys } = s3.env;
  await machine.write(
    "$HOME/.aws/credentials",
    `[default]\naws_access_key_id=${AWS_ACCESS_KEY_ID}\naws_secret_access_key=${AWS_SECRET_ACCESS_KEY}\n`,
  );
  const store = `${token.url} --snapshot-to ${s3.location}`;
  await machine.sh(`muster snapshot list ${store}`, { env: withoutKeys });
  const install = (env) =>
    machine.trySh(
      `muster install ${store} --peer-url ${node.peerUrl} --client-url ${node.clientUrl}`,
      { env },
    );

  expect(await install(withoutKeys)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/cannot keep snapshots in s3:.*credentials.*AWS_ACCESS_KEY_ID/),
  });
  expect(await install({ ...s3.env, AWS_SECRET_ACCESS_KEY: "wrong" })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("signature"),
  });
  expect(await node.keys()).toEqual([]);
  expect(await machine.sh("ls /etc/systemd/system /etc/default /var/lib/etcd/default")).not.toMatch(
    /muster/,
  );

  expect(await install(s3.env)).toMatchObject({ code: 0 });
  await expectFormed(token, [node]);
  await expect.poll(s3.names).toEqual([expect.stringMatching(/\.db$/)]);
});
