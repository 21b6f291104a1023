import type { ComponentChildren, JSX } from "preact";
import type { Finding, Report } from "../../api/diagnosis.ts";
import type { HealthView, ProblemView } from "../../api/health-view.ts";
import { nodesHaveSecret, secretFromShell } from "../../api/install-line.ts";
import type { TokenView } from "../../api/token-view.ts";
import { secretVariables } from "../../secret/secret.ts";
import { withUrl } from "../../text/shell.ts";
import { spokenSpan } from "../../text/time.ts";
import { Copyable } from "../parts/copyable.tsx";
import { Card, Notice } from "../parts/frames.tsx";
import { Badge, Clock, Prose, type Tone } from "../parts/text.tsx";
import { NodeAdvice, needsAdvice } from "./node-advice.tsx";
import { RemoveButton } from "./slots.tsx";

/** A command that starts a node needs the cluster's secret, which the service cannot put in. */
function commandOf({ next }: ProblemView, view: TokenView): string {
  const command = withUrl(next, view.url);
  return nodesHaveSecret(view) && command.startsWith("muster run ")
    ? `${secretVariables.text}=${secretFromShell.code} ${command}`
    : command;
}

interface ProblemsProps {
  problems: readonly ProblemView[];
  view: TokenView;
  tone: Tone;
}

function Problems({ problems, view, tone }: ProblemsProps): ComponentChildren {
  return problems.map((problem) => {
    const { code, member, alarm, message, note } = problem;
    return (
      <div key={[code, member, alarm].join()} class="stack tight" data-problem={code}>
        <Notice tone={tone}>
          <Badge text={code} tone={tone} /> <Prose text={message} />
        </Notice>
        {note && <p>{`Run this ${note}:`}</p>}
        <Copyable text={commandOf(problem, view)} label={`the command for ${code}`} />
      </div>
    );
  });
}

/** How much a recovery from a snapshot would lose. Its age is by the service's clock, as in `muster status`. */
function LastSnapshot({ snapshot, judgedAt }: HealthView): JSX.Element {
  const now = judgedAt ? Date.parse(judgedAt) : Date.now();
  return (
    <p data-last-snapshot>
      <strong>Last snapshot: </strong>
      {snapshot ? (
        <>
          <Clock time={snapshot.at} />
          {`, ${spokenSpan(Math.max(1, Math.round((now - Date.parse(snapshot.at)) / 1000)) * 1000)} ago, at revision ${snapshot.revision}.`}
        </>
      ) : (
        "none is known."
      )}
    </p>
  );
}

interface TokenProps {
  view: TokenView;
  remove(entryKey: string): void;
}

function FindingNotice({ finding, view, remove }: TokenProps & { finding: Finding }): JSX.Element {
  const { severity, message, entryKey } = finding;
  const notice = (text: string): JSX.Element => (
    <Notice tone={severity === "error" ? "bad" : "warn"}>
      <Prose text={text} />
    </Notice>
  );
  if (entryKey === undefined) return notice(message);
  // Only here is a message sure to end in the service's own command, and not in a node's name.
  const [, text = message, command] = /^(.*) `([^`]+)`$/s.exec(message) ?? [];
  const name = view.members.find(({ key }) => key === entryKey)?.name ?? entryKey;
  return (
    <div class="stack tight">
      {notice(text)}
      {command && <Copyable text={command} label="the command that removes the entry" />}
      <div>
        <RemoveButton name={name} onClick={() => remove(entryKey)} />
      </div>
    </div>
  );
}

/** What is wrong and what to do. Nothing, while all is well. */
export function AttentionCard({
  view,
  report,
  remove,
}: TokenProps & { report: Report }): ComponentChildren {
  const { problems, status } = view.health;
  // A node's problem says more than a finding about its agent, and has the command to run.
  const findings = report.findings.filter(
    ({ severity, member }) =>
      severity !== "info" && !problems.some((problem) => member && problem.member === member),
  );
  const tone = status === "down" ? "bad" : "warn";
  const hasAdvice = needsAdvice(report.nodes);
  if (problems.length + findings.length === 0 && !hasAdvice) return null;
  return (
    <Card title="Needs attention" kind="attention">
      <Problems problems={problems.slice(0, 1)} view={view} tone={tone} />
      {status === "down" && <LastSnapshot {...view.health} />}
      <Problems problems={problems.slice(1)} view={view} tone={tone} />
      {findings.map((finding) => (
        <FindingNotice
          key={[finding.code, finding.member, finding.entryKey].join()}
          finding={finding}
          view={view}
          remove={remove}
        />
      ))}
      {hasAdvice && <NodeAdvice nodes={report.nodes} />}
    </Card>
  );
}

/** What an operator should know of a cluster that may well be healthy. */
export function NoticesCard({ view }: { view: TokenView }): ComponentChildren {
  const { notices } = view.health;
  return (
    notices.length > 0 && (
      <Card title="Notices">
        <Problems problems={notices} view={view} tone="warn" />
      </Card>
    )
  );
}
