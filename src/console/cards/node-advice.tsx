import type { ComponentChildren, JSX } from "preact";
import type { NodeReport, Step } from "../../api/diagnosis.ts";
import { isKnownVerdict } from "../../api/verdicts.ts";
import { Copyable } from "../parts/copyable.tsx";
import { Badge, Prose, type Tone } from "../parts/text.tsx";

const tones = {
  Wipe: "bad",
  Rejoin: "bad",
  Check: "warn",
  Restart: "warn",
  Keep: "plain",
} as const satisfies Record<string, Tone>;

/** What is to be done with a node. The verdict `keep` is of its data dir only, and does not say that it is well. */
function taskOf({ verdict, reason, steps }: NodeReport): keyof typeof tones {
  // A page can stay open while the service is upgraded.
  if (!isKnownVerdict({ verdict, reason })) return "Check";
  if (verdict === "wipe" || verdict === "backup-then-wipe") return "Wipe";
  if (reason === "lost-disk") return "Rejoin";
  if (reason === "token-never-completed") return "Restart";
  return verdict === "unknown" || steps.length > 0 ? "Check" : "Keep";
}

function StepList({ steps }: { steps: readonly Step[] }): JSX.Element {
  return (
    <details>
      <summary>{`Steps and commands (${steps.length})`}</summary>
      <ol class="steps">
        {steps.map(({ text, command }, index) => (
          <li key={command ?? text}>
            <p>
              <Prose text={text} />
            </p>
            {command && <Copyable text={command} label={`the command of step ${index + 1}`} />}
          </li>
        ))}
      </ol>
    </details>
  );
}

/** Nodes with the same advice are told once. */
function AdviceList({
  nodes,
  tone,
}: {
  nodes: readonly NodeReport[];
  tone: Tone;
}): ComponentChildren {
  const alike = new Map<string, [NodeReport, ...NodeReport[]]>();
  for (const node of nodes) {
    const advice = JSON.stringify([node.explanation, node.steps]);
    const same = alike.get(advice);
    alike.set(advice, same ? [...same, node] : [node]);
  }
  return [...alike.values()].map((same) => {
    const [{ verdict, reason, explanation, steps }] = same;
    return (
      // Not by names or explanation, which change while someone follows the steps.
      <div key={[reason, ...steps.map(({ command }) => command)].join()} class="stack">
        <div class="row tight">
          <ul class="names">
            {same.map(({ name, memberId }) => (
              <li key={`${name} ${memberId}`}>{name ?? memberId}</li>
            ))}
          </ul>
          {taskOf(same[0]) === "Wipe" && <Badge text={verdict} tone={tone} />}
        </div>
        <p class="muted">
          <Prose text={explanation} />
        </p>
        {steps.length > 0 && <StepList steps={steps} />}
      </div>
    );
  });
}

/** Whether anything is to be done with any node. */
export function needsAdvice(nodes: readonly NodeReport[]): boolean {
  return nodes.some((node) => taskOf(node) !== "Keep");
}

/** The nodes by what is to be done with them. */
export function NodeAdvice({ nodes }: { nodes: readonly NodeReport[] }): ComponentChildren {
  return Object.entries(tones).map(([task, tone]) => {
    const own = nodes.filter((node) => taskOf(node) === task);
    return (
      own.length > 0 && (
        <section key={task} class={`verdicts ${tone}`} aria-label={task}>
          <h3>{`${task} (${own.length})`}</h3>
          <AdviceList nodes={own} tone={tone} />
        </section>
      )
    );
  });
}
