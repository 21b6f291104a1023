import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Copyable } from "../parts/copyable.tsx";
import { Card, Notice } from "../parts/frames.tsx";
import { Choices } from "../parts/inputs.tsx";
import { Prose } from "../parts/text.tsx";
import { noPorts, PortsChoice, portsOf } from "./ports.tsx";
import { type Format, formats, loopbackWarning, runnersOf, type SnippetSource } from "./texts.ts";

/** A choice of what runs on the hosts and in which format, with its snippet. */
export function SnippetCard({
  source,
  isComplete,
}: {
  source: SnippetSource;
  isComplete: boolean;
}): JSX.Element {
  const [title, setTitle] = useState("Agent");
  const [format, setFormat] = useState<Format>("Shell");
  const [ports, setPorts] = useState(noPorts);
  const runners = runnersOf(source, portsOf(ports));
  const runner = runners.find((each) => each.title === title);
  const snippet = runner?.snippets?.[format];
  const warning = loopbackWarning(source);
  return (
    <Card title="Start the nodes">
      {isComplete && (
        <Notice tone="info">
          The token is complete, so only the agent can now join or stand by. Plain etcd on a new
          host is turned away.
        </Notice>
      )}
      <div class="stack snippets">
        {warning && (
          <Notice tone="warn">
            <Prose text={warning} />
          </Notice>
        )}
        <div class="row">
          <Choices
            name="What runs"
            choices={runners.map((each) => each.title)}
            chosen={title}
            choose={setTitle}
          />
          <Choices name="Format" choices={formats} chosen={format} choose={setFormat} />
        </div>
        {title === "Agent" ? (
          <Notice tone="info">
            <Prose text={source.admission.note} />
          </Notice>
        ) : (
          <PortsChoice draft={ports} onDraft={setPorts} />
        )}
        {snippet ? (
          <>
            <p class="muted">
              <Prose text={`${runner.note} ${snippet.note}`} />
            </p>
            <Copyable text={snippet.text} label="the snippet" />
            {snippet.variables && <Copyable text={snippet.variables} label="the variables" />}
          </>
        ) : (
          <Notice tone="info">
            For a snippet, give all three paths, each starting with /, or choose to run open. The
            agent needs no certificates.
          </Notice>
        )}
      </div>
    </Card>
  );
}
