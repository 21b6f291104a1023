import { setTimeout as sleep } from "node:timers/promises";
import { recordWrite } from "./history.ts";
import { idOf } from "./node.ts";

/** What a person does to tokens. Each order is repeated until it gets a clear answer. */
export function createOperator({ send, history, count }, trial, random, deadline) {
  const transmit = (method, path) =>
    send(random, path, { method, isOrder: true, signal: deadline });
  const apiPath = (token) => `/api/v1/tokens/${token.name}`;
  const nameIn = ({ body }) => body.split("/").at(-1);

  async function insist(attempt) {
    for (; ; await sleep(100)) {
      deadline.throwIfAborted();
      const answer = await attempt();
      if (answer.status !== 0 && answer.status < 500) return answer;
    }
  }

  async function order(token, write, attempt) {
    const answer = await insist(() => recordWrite(token, write, attempt));
    // A token that is gone is for the checker to report.
    if (answer.status === 404) return undefined;
    if (answer.status !== 200) throw new Error(`${write.kind}: ${JSON.stringify(answer)}`);
    count(`${write.kind}s`);
    return answer;
  }

  return {
    async mint(size) {
      const answer = await insist(() => transmit("POST", `/new?size=${size}`));
      return history.addToken(nameIn(answer), trial);
    },
    async show(token) {
      const { status, body } = await insist(() => transmit("GET", apiPath(token)));
      return status === 200 ? body : undefined;
    },
    async delete(token, node) {
      const key = idOf(node, token);
      await order(token, { kind: "deletion", key }, () =>
        transmit("DELETE", `/${token.name}/${key}`),
      );
      return token;
    },
    async reset(token) {
      // Only the API's answer tells which life began.
      const init = { method: "POST", json: { force: true }, isOrder: true, signal: deadline };
      await order(token, { kind: "reset" }, () => send(random, `${apiPath(token)}/reset`, init));
      return token;
    },
    async rotate(token) {
      const answer = await order(token, { kind: "rotation" }, () =>
        transmit("POST", `/${token.name}/rotate`),
      );
      return answer ? history.addToken(nameIn(answer), trial, token.name) : token;
    },
  };
}
