import { Agent, request } from "node:http";
import { onTestFinished } from "vitest";
import { adminKey } from "../support/client.ts";

const cutOdds = 0.02;

/** A load balancer with no health checks, on a network that cuts connections. */
export function createNetwork(replicas, count) {
  const agent = new Agent({ keepAlive: true });
  onTestFinished(() => agent.destroy());

  /** Resolves to `{ status, index, body }`, with status 0 if no whole answer came. */
  return function send(random, path, { method = "GET", form, json, isOrder, signal } = {}) {
    // An order cut in flight could land after its own retry, and strand the nodes started since.
    const moments = isOrder ? ["before", "after"] : ["before", "during", "after"];
    const cut = random.chance(cutOdds) && random.pick(moments);
    const { port } = random.pick(replicas);
    const headers = {
      ...(isOrder && { Authorization: `Bearer ${adminKey}` }),
      "Content-Type": json ? "application/json" : "application/x-www-form-urlencoded",
    };
    return new Promise((resolve) => {
      const outgoing = request({ host: "127.0.0.1", port, path, method, headers, agent, signal });
      const lose = () => resolve({ status: 0 });
      const sever = () => {
        count(`cuts ${cut} a request`);
        outgoing.destroy();
        lose();
      };
      outgoing.on("error", lose).on("response", (response) => {
        if (cut === "after") return sever();
        let text = "";
        response.setEncoding("utf8").on("error", lose);
        response.on("data", (chunk) => {
          text += chunk;
        });
        response.on("end", () => {
          const isJson = text !== "" && /json/.test(response.headers["content-type"]);
          const index = Number(response.headers["x-etcd-index"] ?? 0);
          resolve({ status: response.statusCode, index, body: isJson ? JSON.parse(text) : text });
        });
      });
      if (cut === "before") return outgoing.on("socket", sever);
      if (cut === "during") outgoing.on("finish", sever);
      outgoing.end(json ? JSON.stringify(json) : form && String(new URLSearchParams(form)));
    });
  };
}
