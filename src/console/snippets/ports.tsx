import type { JSX } from "preact";
import { Checkbox, TextField } from "../parts/inputs.tsx";
import { arePathsUsable } from "./texts.ts";
import type { Certificates, Ports } from "./units.ts";

/** What has been typed and ticked. */
export type PortsDraft = Certificates & { isOpen: boolean };

/** Nothing is chosen until the person has said. */
export const noPorts: PortsDraft = { ca: "", cert: "", key: "", isOpen: false };

const paths = [
  ["ca", "CA file"],
  ["cert", "Certificate file"],
  ["key", "Private key file"],
] as const;

/** What a draft has chosen, once it is whole. */
export function portsOf({ ca, cert, key, isOpen }: PortsDraft): Ports | undefined {
  if (isOpen) return "open";
  const files = { ca: ca.trim(), cert: cert.trim(), key: key.trim() };
  return arePathsUsable(files) ? files : undefined;
}

/** Asks who may use plain etcd's ports. */
export function PortsChoice({
  draft,
  onDraft,
}: {
  draft: PortsDraft;
  onDraft(draft: PortsDraft): void;
}): JSX.Element {
  return (
    <div class="stack tight">
      <div class="row">
        {paths.map(([file, label]) => (
          <TextField
            key={file}
            label={label}
            value={draft[file]}
            onValue={(path) => onDraft({ ...draft, [file]: path })}
            disabled={draft.isOpen}
          />
        ))}
      </div>
      <p class="muted">
        Paths on each host, which the user etcd can read. The certificate must name the host's
        address and 127.0.0.1, and allow both server and client use.
      </p>
      <Checkbox
        label="Run open: whoever reaches the ports can read, change and destroy the cluster"
        checked={draft.isOpen}
        onChecked={(isOpen) => onDraft({ ...draft, isOpen })}
      />
    </div>
  );
}
