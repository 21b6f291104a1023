import type { Finding, NodeReport, Report, Step } from "../../api/diagnosis.ts";
import { shortVersion } from "../../etcd/version.ts";
import { headedTable, paragraph, table, width } from "../../text/layout.ts";
import { printable } from "../../text/printable.ts";
import { labelOf } from "./all-clear.ts";
import { findingsBeside, type NodeDetails, nodesBeside, proofsOf, type Way } from "./details.ts";
import { type Headline, headlineOf, isPlaceholder } from "./headline.ts";

/** How to show the ways that keep the data: by title, with their steps, or as a pointer to the doctor. */
export type AlternativesStyle = "titles" | "steps" | "omit";

const indent = "       ";
/** A cause can hold a log's own words, which must not push the next step off the screen. */
const causeLines = 6;

/** A command is never wrapped, so that it can be pasted. */
function commandLines(command: string | null = null): string[] {
  return command === null ? [] : [`${indent}${command.split("\n").map(printable).join("\n")}`];
}

function stepLines(label: string, { text, command }: Step): string[] {
  return [...paragraph(label, text), ...commandLines(command)];
}

function headlineLines({ cause, next, choices = [] }: Headline): string[] {
  const lines = paragraph("Cause: ", cause);
  return [
    ...lines.slice(0, causeLines),
    ...(lines.length > causeLines ? [`${indent}... (--json has the rest)`] : []),
    ...next.flatMap((step, index) => stepLines(index === 0 ? "Next:  " : indent, step)),
    ...choices.flatMap(({ title, steps }, index) => [
      ...paragraph(index === 0 ? "Next:  " : "Or:    ", `${title}.`),
      ...steps.flatMap((step) => stepLines(indent, step)),
    ]),
  ];
}

function wayLines({ title, steps, told, sameAs }: Way, label = "  "): string[] {
  const heading = [
    title && `${title}.`,
    sameAs && `The steps are those of ${sameAs}, above.`,
    told > 0 && `After the ${told > 1 ? "steps" : "step"} at the top:`,
  ];
  return [
    "",
    ...paragraph(label, heading.filter(Boolean).join(" ")),
    ...(sameAs ? [] : steps.flatMap((step, index) => stepLines(`  ${told + index + 1}. `, step))),
  ];
}

function nodeLines(details: NodeDetails, style: AlternativesStyle): string[] {
  const { label, verdict, explanation, ways, alternatives } = details;
  const pointer =
    style === "omit" ? "`muster doctor --alternatives`, on a copy of the dir," : "--alternatives";
  const titles = alternatives.flatMap(({ title = "", sameAs }) =>
    sameAs ? [] : paragraph("  - ", title),
  );
  const lines = [
    ...paragraph("  ", explanation),
    ...(style !== "steps" && titles.length > 0
      ? ["", `  There are other ways, which ${pointer} prints:`, ...titles]
      : []),
    ...ways.flatMap((way) => wayLines(way)),
    ...(style === "steps" ? alternatives.flatMap((way) => wayLines(way, "  Or: ")) : []),
  ];
  const body = lines[0] === "" ? lines.slice(1) : lines;
  return body.length > 0 ? [printable(`${label}: ${verdict}`), ...body] : [];
}

function findingLines({ severity, message, command }: Finding): string[] {
  return [...paragraph(`${severity}: `, message), ...commandLines(command)];
}

type Columns = Record<string, (node: NodeReport) => string | null | undefined>;

// Scripts read these from the output of check.sh, so none is left out or moved.
const verdictColumns: Columns = {
  VERDICT: ({ verdict }) => verdict,
  REASON: ({ reason }) => reason,
  MEMBER: ({ memberId }) => memberId ?? "-",
  CLUSTER: ({ clusterId }) => clusterId ?? "-",
  RUNNING: ({ running }) => (running === null ? "?" : running ? "yes" : "no"),
};

const factColumns: Columns = {
  ZONE: ({ zone }) => zone,
  ETCD: ({ etcdVersion }) => shortVersion(etcdVersion),
  AGENT: ({ agentVersion }) => shortVersion(agentVersion),
};

function nodeTable(nodes: readonly NodeReport[], columns: Columns): string[] {
  return headedTable(
    ["NODE", ...Object.keys(columns)],
    nodes.map((node) => [labelOf(node), ...Object.values(columns).map((cellOf) => cellOf(node))]),
  );
}

/** The verdicts. Zones and versions get a table of their own where one would be too wide. */
function verdictTables(report: Report): string[][] {
  const nodes = report.nodes.filter((node) => !isPlaceholder(node));
  const whole = nodeTable(nodes, { ...verdictColumns, ...factColumns });
  if (whole.every((line) => line.length <= width)) return [whole];
  const withFacts = nodes.filter((node) =>
    Object.values(factColumns).some((cellOf) => cellOf(node)),
  );
  return [nodeTable(nodes, verdictColumns), nodeTable(withFacts, factColumns)];
}

function evidenceTable({ config, found = [] }: Report): string[] {
  if (found.length > 0)
    return table([
      ["NODE", "FOUND", "WHERE"],
      ...found.map(({ node, kind, place }) => [node, kind, place]),
    ]);
  return table(
    Object.entries(config ?? {})
      .filter(([, value]) => value?.length)
      .map(([name, value]) => [name, String(value)]),
  );
}

/** A report for a person: the cause and what to do next, the verdicts, what else was found, the rest of the steps, and what was read. */
export function renderReport(report: Report, style: AlternativesStyle = "titles"): string {
  const headline = style === "omit" ? undefined : headlineOf(report);
  const blocks = [
    headline ? headlineLines(headline) : [],
    ...verdictTables(report),
    [
      ...proofsOf(headline, report).flatMap((proof) => paragraph("", proof)),
      ...findingsBeside(headline, report).flatMap(findingLines),
    ],
    ...nodesBeside(headline, report).map((details) => nodeLines(details, style)),
    evidenceTable(report),
  ].filter((block) => block.length > 0);
  return `${blocks.map((block) => block.join("\n")).join("\n\n")}\n`;
}
