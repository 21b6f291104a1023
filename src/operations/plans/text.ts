import { paragraph } from "../../text/layout.ts";
import type { ShellStep } from "../shell/site.ts";
import type { Plan } from "./plan.ts";

function stepLines({ node, text, command, check }: ShellStep, index: number): string[] {
  return [
    "",
    ...paragraph(`${index + 1}. `, `${node === null ? "Here" : `On ${node}`}: ${text}`),
    ...(command === null ? [] : ["   Run:", `     ${command}`]),
    "   Check:",
    `     ${check}`,
  ];
}

/** A plan for a person. A command is never wrapped, so that it can be pasted. */
export function renderPlan({ summary, etcdVersion, losses, notes, steps }: Plan): string[] {
  const list = (title: string, items: readonly string[]): string[] =>
    items.length > 0 ? ["", title, ...items.flatMap((item) => paragraph("  - ", item))] : [];
  return [
    ...paragraph("", steps.length > 0 ? `${summary} For etcd ${etcdVersion}.` : summary),
    ...list("This loses:", losses),
    ...list("Mind:", notes),
    ...steps.flatMap(stepLines),
  ];
}
