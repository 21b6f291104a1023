import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { adminKey, call } from "./client.ts";
import { root } from "./muster.ts";
import { start } from "./processes.ts";
import { pathOf } from "./programs.ts";
import { freePort, scratchDir } from "./scratch.ts";

/** Real Prometheus on this configuration. Returns a way to get one label of a query's series. */
export async function runPrometheus(config, folder = scratchDir()) {
  const port = await freePort();
  writeFileSync(join(folder, "prometheus.yml"), config);
  const flags = [
    "--config.file=prometheus.yml",
    "--storage.tsdb.path=data",
    `--web.listen-address=127.0.0.1:${port}`,
  ];
  await start(pathOf("prometheus"), flags, { cwd: folder }).logged(/ready to receive/);
  return async (query, label) => {
    const { body } = await call(
      `http://127.0.0.1:${port}/api/v1/query?query=${encodeURIComponent(query)}`,
    );
    return body.data.result.map(({ metric }) => metric[label]).sort();
  };
}

export const rulesFile = join(root, "examples/alerts.yml");

/** Real Prometheus, with the shipped rules and the documented jobs, on a quicker clock. */
export async function startPrometheus(service, readUrl) {
  const folder = scratchDir();
  const documented = /```yaml\n(scrape_configs:.*?)```/s.exec(
    readFileSync(join(root, "docs/monitoring.md"), "utf8"),
  )[1];
  const jobs = documented
    .replaceAll("https://discovery.example.com", service.origin)
    .replaceAll("discovery.example.com", new URL(service.origin).host)
    .replaceAll("scheme: https", "scheme: http")
    .replaceAll("/etc/prometheus/muster.key", join(folder, "key"))
    .replaceAll("refresh_interval: 30s", "refresh_interval: 500ms");
  const oneCluster = `  - job_name: one\n    http_sd_configs: [{ url: "${readUrl}/prometheus", refresh_interval: 500ms }]\n`;
  const times =
    "global: { scrape_interval: 1s, evaluation_interval: 1s }\nrule_files: [rules.yml]\n";
  writeFileSync(join(folder, "key"), `${adminKey}\n`);
  writeFileSync(
    join(folder, "rules.yml"),
    readFileSync(rulesFile, "utf8").replace(/for: \w+/g, "for: 1s"),
  );
  return runPrometheus(times + jobs + oneCluster, folder);
}
