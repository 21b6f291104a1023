import { ReadableStream } from "node:stream/web";
import type { Context } from "hono";
import * as z from "zod";
import { type HealthView, healthSchema, type ProblemView } from "../../api/health-view.ts";
import { endpointsOf, outwardUrlsOf, viewHealth } from "../../api/show-health.ts";
import { storeFromShell } from "../../cluster/health/backups.ts";
import { healthOf } from "../../cluster/health/health.ts";
import { Refusal } from "../../discovery/refusal.ts";
import { maskForCluster } from "../../fleet/read-url.ts";
import type { Records } from "../../fleet/records.ts";
import { clustersWithAgents, findByReadId } from "../../service/list.ts";
import { type Mask, maskAll } from "../../text/mask.ts";
import { quote } from "../../text/shell.ts";
import { bodyOf } from "../backlog.ts";
import { callerOf } from "../caller.ts";
import { clusterLabels } from "../cluster-metrics.ts";
import { type ApiEnv, json, problems, type Routes, security } from "./routing.ts";

const targetsSchema = z
  .array(z.object({ targets: z.array(z.string()), labels: z.record(z.string(), z.string()) }))
  .meta({ id: "PrometheusTargets" });

/** One target a member. A dead one stays until it is replaced, so that Prometheus sees it fail. */
function targetsOf(records: Records, { members }: HealthView): z.infer<typeof targetsSchema> {
  const mask = maskForCluster(records, members);
  const labels = Object.entries(records.tags.labels).map(([key, value]) => [
    `__meta_muster_label_${key.replace(/\W/g, "_")}`,
    value,
  ]);
  return members.flatMap((member) => {
    const { role, name, metricsUrl, zone } = member;
    const [, scheme, address] =
      [metricsUrl ?? "", ...outwardUrlsOf(member)]
        .filter((url) => mask(url) === url)
        .map((url) => /^(https?):\/\/([^/@\s]+)$/.exec(url))
        .find(Boolean) ?? [];
    if (role === "standby" || !scheme || !address) return [];
    return {
      targets: [address],
      labels: maskAll(
        {
          ...clusterLabels(records),
          member: name,
          ...(zone && { zone }),
          __scheme__: scheme,
          __meta_muster_role: role,
          ...Object.fromEntries(labels),
        },
        mask,
      ),
    };
  });
}

/** The parts of one JSON list, from the texts of many. */
async function* joinLists(lists: AsyncIterable<string>): AsyncGenerator<string> {
  let opening = "[";
  for await (const list of lists) {
    if (list === "[]") continue;
    yield opening + list.slice(1, -1);
    opening = ",";
  }
  yield opening === "[" ? "[]" : "]";
}

// A store's own errors may name its bucket, its server or its user.
const storeFailures: readonly string[] = ["snapshot-failing", "snapshots-skipped"];

/** A health without secrets, and without the store, which commands leave to be filled in. */
function forReaders({ nodeFlags = [], ...health }: HealthView, mask: Mask): HealthView {
  const [flag, store = "off"] = nodeFlags;
  const isNamed = flag === "--snapshot-to" && store !== "off";
  const safe = (problem: ProblemView): ProblemView => {
    const message = storeFailures.includes(problem.code)
      ? `${problem.member} cannot take a snapshot. \`muster status\` with the token's URL says why`
      : problem.message;
    const next = isNamed
      ? problem.next.replace(`${flag} ${quote(store)}`, () => storeFromShell)
      : problem.next;
    // A command with a hole in it would not work, and may have lost a quote. Octal escapes could hide a secret from the mask.
    return mask(next) === next && !next.includes("$(printf ")
      ? { ...problem, message, next }
      : { ...problem, message, next: 'muster status "$URL"', note: "for the command" };
  };
  const [problems, notices] = [health.problems.map(safe), health.notices.map(safe)];
  return maskAll({ ...health, problems, notices }, mask);
}

function whyNoEndpoints({ token: { tombstone, founding }, cluster }: Records): Refusal {
  if (tombstone) return new Refusal("token-gone", "this cluster's token has expired");
  const cause = !founding
    ? "the cluster has not formed yet"
    : cluster.roster
      ? "no voter is known to work: /health below this URL says why"
      : "no agent has reported the cluster's client URLs. `muster endpoints TOKEN_URL` asks its members";
  return new Refusal("unavailable", cause);
}

/** Where clusters are, for those who must not have their tokens. */
export function addEndpointRoutes({ api, service }: Routes): void {
  const { registry, settings } = service;
  const health = (records: Records): HealthView => viewHealth(healthOf(records, registry.moment()));
  const add = (
    path: string,
    summary: string,
    answer: ReturnType<typeof json> | { description: string },
    respond: (records: Records, context: Context<ApiEnv>) => Response,
  ): void => {
    const request = {
      params: z.object({ id: z.string().describe("The last part of a token's `readUrl`") }),
    };
    api.openapi(
      {
        method: "get",
        path: `/api/v1/read/{id}${path}`,
        summary,
        request,
        responses: { 200: answer, ...problems },
      },
      async (context) =>
        respond(
          await findByReadId(registry.store, context.req.param("id") ?? ""),
          context,
        ) as never,
    );
  };
  add(
    "",
    "Give the working voters' client URLs. 503 if there are none",
    { description: "Plain text, joined by commas" },
    (records, context) => {
      const view = health(records);
      const mask = maskForCluster(records, view.members);
      const urls = endpointsOf(view).filter((url) => mask(url) === url);
      if (urls.length === 0) throw whyNoEndpoints(records);
      return context.text(urls.join(","));
    },
  );
  add(
    "/health",
    "Show a cluster's health",
    json("Its health", healthSchema),
    (records, context) => {
      const view = health(records);
      return context.json(forReaders(view, maskForCluster(records, view.members)));
    },
  );
  const targets = json("Prometheus's HTTP service discovery", targetsSchema);
  add("/prometheus", "List a cluster's members", targets, (records, context) =>
    context.json(targetsOf(records, health(records))),
  );
  api.openapi(
    {
      method: "get",
      path: "/api/v1/prometheus",
      summary: "List the members of every cluster that a key may see",
      security,
      responses: { 200: targets, ...problems },
    },
    async (context) => {
      const { team } = await service.keyring.require(
        callerOf(context.env.incoming, settings),
        "listing all members",
      );
      const parts = clustersWithAgents(registry.store, registry.moment().now, team, (page) =>
        JSON.stringify(page.flatMap((records) => targetsOf(records, health(records)))),
      );
      const body = ReadableStream.from(await bodyOf(context.env.outgoing, joinLists(parts)));
      return context.body(body, 200, { "Content-Type": "application/json" }) as never;
    },
  );
}
