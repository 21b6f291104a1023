import { decides, rosterIs, startAgent } from "./agents.ts";
import { etcdNode } from "./etcd.ts";
import { serve } from "./muster.ts";
import { until } from "./processes.ts";

/** A token whose nodes are named after their zones: `b2` is in zone b, and `x1` has none. */
export async function zonedPool(version, size, { flags = [], env, scheme } = {}) {
  const token = await (await serve()).newToken(size);
  const nodes = {};
  const pool = {
    token,
    nodes,
    /** Starts nodes together. */
    async start(names, { url = token.url, cli } = {}) {
      for (const name of names)
        nodes[name] = Object.assign(await etcdNode(version, name, { scheme }), { env, cli });
      for (const name of names)
        startAgent(nodes[name], url, [...flags, ...(name[0] === "x" ? [] : ["--zone", name[0]])]);
    },
    async standBy(names, options?) {
      await pool.start(names, options);
      for (const name of names) await decides(nodes[name], "stand-by");
    },
    are: (names) =>
      rosterIs(
        token,
        names.map((name) => nodes[name]),
      ),
    /** Waits for so many voters, none of them among `gone`, and gives their names. */
    async voters(count, gone = []) {
      let names = [];
      await until(
        async () => {
          const members = (await token.show()).roster?.members ?? [];
          names = members.map(({ name }) => name).sort();
          const isIn = ({ name, isLearner, clientUrls }) =>
            !isLearner && clientUrls.length > 0 && !gone.includes(name);
          return members.length === count && members.every(isIn);
        },
        `${count} voters without ${gone}`,
        120_000,
      );
      return names;
    },
    notice: async () =>
      (await token.show()).health.notices.find(({ code }) => code === "zones-uneven"),
  };
  return pool;
}

/** The zones of nodes with these names. */
export const zonesOf = (names) => names.map((name) => name[0]).join("");
